/** The small parts that the screens are made of. Text from outside the app takes its direction from itself. */

import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";
import { Icon, type IconName } from "./icon.tsx";

interface ButtonProps {
  kind?: "primary" | "soft" | "plain" | "danger";
  disabled?: boolean;
  /** Without this, the button submits its form. */
  onClick?: () => unknown;
  children: ComponentChildren;
}

export function Button({ kind = "primary", disabled, onClick, children }: ButtonProps) {
  return (
    <button type={onClick ? "button" : "submit"} class={`button ${kind}`} disabled={disabled} onClick={onClick}>
      {children}
    </button>
  );
}

export function IconButton(props: { icon: IconName; label: string; pressed?: boolean; onClick: () => unknown }) {
  const { icon, label, pressed, onClick } = props;
  return (
    <button type="button" class={`round ${icon}`} aria-label={label} aria-pressed={pressed} onClick={onClick}>
      <Icon name={icon} />
    </button>
  );
}

/** The heading of a screen. */
export function Title({ title, lead }: { title: string; lead?: string }) {
  return (
    <header class="title">
      <h1 dir="auto">{title}</h1>
      {lead && <p>{lead}</p>}
    </header>
  );
}

export function Section({ title, note, children }: { title: string; note?: string; children: ComponentChildren }) {
  return (
    <section class="section">
      <h2>
        <bdi>{title}</bdi>
      </h2>
      {children}
      {note && <p class="note">{note}</p>}
    </section>
  );
}

export function Label({ title, text, footnote }: { title: string; text?: string; footnote?: string }) {
  return (
    <span class="label">
      <bdi>{title}</bdi>
      {text && (
        <small>
          <bdi>{text}</bdi>
        </small>
      )}
      {footnote && <small class="footnote">{footnote}</small>}
    </span>
  );
}

export function Badge({ icon }: { icon: IconName }) {
  return (
    <span class="badge">
      <Icon name={icon} />
    </span>
  );
}

/** A row of a list that does something when it is tapped. */
export function Action(props: { icon: IconName; title: string; text?: string; danger?: boolean; onClick(): unknown }) {
  return (
    <button type="button" class={props.danger ? "row danger" : "row"} onClick={props.onClick}>
      <Badge icon={props.icon} />
      <Label title={props.title} text={props.text} />
    </button>
  );
}

interface SwitchProps {
  title: string;
  text: string;
  footnote?: string;
  on: boolean;
  onChange: (on: boolean) => unknown;
}

export function Switch({ on, onChange, ...label }: SwitchProps) {
  return (
    <button type="button" class="row" role="switch" aria-checked={on} onClick={() => onChange(!on)}>
      <Label {...label} />
      <span class="switch" />
    </button>
  );
}

interface FieldProps {
  label: string;
  value: string;
  error: string;
  inputMode?: "decimal";
  onInput: (value: string) => void;
}

export function Field({ label, value, error, inputMode, onInput }: FieldProps) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <input
        id={id}
        type="text"
        value={value}
        inputMode={inputMode}
        autocomplete="off"
        autocapitalize="none"
        spellcheck={false}
        aria-invalid={error !== ""}
        aria-describedby={`${id}-error`}
        onInput={(event) => onInput(event.currentTarget.value)}
      />
      <p id={`${id}-error`} role="alert">
        {error}
      </p>
    </div>
  );
}

/** A message that stays until its cause is gone. */
export function Callout(props: { icon?: IconName; title?: string; text: string; children?: ComponentChildren }) {
  return (
    <div class="callout">
      <Icon name={props.icon ?? "info"} />
      <p>
        {props.title && <strong>{props.title}</strong>}
        {props.text}
      </p>
      {props.children}
    </div>
  );
}

/** What a screen shows in place of its list. */
export function Empty(props: { icon: IconName; title: string; text: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <Badge icon={props.icon} />
      <h2>{props.title}</h2>
      <p>{props.text}</p>
      {props.children}
    </div>
  );
}

export function Spinner({ text }: { text: string }) {
  return (
    <p class="spinner" role="status">
      {text}
    </p>
  );
}
