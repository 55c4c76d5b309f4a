// A page that answers a refused form takes its usual address, so that Back and a reload open it and send nothing.

history.replaceState(null, "", document.querySelector("link[rel=canonical]").href);
