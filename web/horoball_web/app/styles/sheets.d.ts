/** The bundler gathers the style sheets that the app imports into app.css. */
declare module "*.css";
