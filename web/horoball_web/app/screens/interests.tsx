/** What the person likes, and what they have said about themselves. */

import { useState } from "preact/hooks";
import type { Category, Interest } from "../../host/index.ts";
import { linkTo } from "../address.ts";
import { lastName } from "../format.ts";
import {
  CategoryRow,
  LikeChip,
  type Opinions,
  placeOf,
  Search,
  useChildren,
  useOpinions,
} from "../parts/categories.tsx";
import { Action, Button, Empty, Label, Section, Title } from "../parts/controls.tsx";
import { Icon } from "../parts/icon.tsx";
import { useRead, useSchema, useSession } from "../session.ts";
import { words } from "../words.ts";
import { Import } from "./import.tsx";

const FIRST_CHIPS = 12;
const FIRST_ROWS = 100;
const GUESSES = 6;

/** The Interests tab or, with a category's id, what lies below that category. */
export function Interests({ id }: { id?: string }) {
  const schema = useSchema();
  const opinions = useOpinions();
  const [isImporting, setImporting] = useState(false);
  const opened = schema?.taxonomy.find((category) => category.id === id && !category.sensitive);
  const say = words.interests;
  if (opened) {
    return opinions && <Branch category={opened} opinions={opinions} />;
  }
  const held = [...(opinions?.values() ?? [])].reverse();
  const likes = held.filter((interest) => interest.liked);
  const dislikes = held.filter((interest) => !interest.liked);
  return (
    <>
      <Title title={words.tabs.interests} lead={say.lead} />
      {schema === null && <Empty icon="heart" title={say.waitingTitle} text={say.waiting} />}
      {schema && opinions && (
        <Search
          label={say.search}
          row={(found) => <CategoryRow key={found.id} category={found} opinions={opinions} text={placeOf(found)} />}
        >
          <Section title={say.yours} note={likes.length === 0 ? say.none : undefined}>
            <Held interests={likes} />
          </Section>
          {dislikes.length > 0 && (
            <Section title={say.dislikes}>
              <Held interests={dislikes} />
            </Section>
          )}
          <Guesses opinions={opinions} />
          <Section title={say.browse}>
            <Below parentId={null} opinions={opinions} />
          </Section>
          <About />
          <Section title={say.more}>
            <div class="list">
              <Action
                icon="upload"
                title={words.imports.title}
                text={words.imports.text}
                onClick={() => setImporting(true)}
              />
            </div>
          </Section>
        </Search>
      )}
      {isImporting && opinions && <Import opinions={opinions} onClose={() => setImporting(false)} />}
    </>
  );
}

function Branch({ category, opinions }: { category: Category; opinions: Opinions }) {
  const above = category.parentId === null ? linkTo("interests") : linkTo("interests", category.parentId);
  return (
    <>
      <a class="round back" href={above} aria-label={words.back}>
        <Icon name="back" />
      </a>
      <Title title={category.name} lead={placeOf(category)} />
      <div class="list">
        <CategoryRow category={category} opinions={opinions} title={words.interests.everything(category.name)} />
      </div>
      <Below parentId={category.id} opinions={opinions} />
    </>
  );
}

function Below({ parentId, opinions }: { parentId: string | null; opinions: Opinions }) {
  const children = useChildren();
  const [shown, showAll] = useFirst(children.get(parentId) ?? [], FIRST_ROWS);
  return (
    <>
      <div class="list">
        {shown.map((child) => (
          <CategoryRow key={child.id} category={child} opinions={opinions} opens={children.has(child.id)} />
        ))}
      </div>
      {showAll}
    </>
  );
}

/** Likes or dislikes as pills, each of which removes itself. */
function Held({ interests }: { interests: readonly Interest[] }) {
  const { profile, act } = useSession();
  const [shown, showAll] = useFirst(interests, FIRST_CHIPS);
  return (
    <div class="chips">
      {shown.map(({ categoryId, path, liked, sensitive }) => (
        <button
          key={categoryId}
          type="button"
          class={liked ? "chip liked" : "chip"}
          aria-label={words.interests.remove(lastName(path ?? categoryId))}
          onClick={() => act(() => profile.remove([categoryId]))}
        >
          <bdi>{lastName(path ?? categoryId)}</bdi>
          {(sensitive || path === null) && <small>{words.interests.unused}</small>}
          <Icon name="close" />
        </button>
      ))}
      {showAll}
    </div>
  );
}

/** Give the first of many items, and a button that shows the rest. */
function useFirst<Item>(items: readonly Item[], count: number) {
  const [isWhole, setWhole] = useState(false);
  if (isWhole || items.length <= count) {
    return [items, null] as const;
  }
  const button = (
    <Button kind="plain" onClick={() => setWhole(true)}>
      {words.interests.showAll(items.length)}
    </Button>
  );
  return [items.slice(0, count), button] as const;
}

function Guesses({ opinions }: { opinions: Opinions }) {
  // A phone has no guesses until it has a model, which is no news to the person.
  const guesses = useRead((profile) => profile.guesses(GUESSES).catch(() => []));
  if (!guesses?.length || opinions.size === 0) {
    return null;
  }
  return (
    <Section title={words.interests.guesses}>
      <div class="chips">
        {guesses.map(({ categoryId, path }) => (
          <LikeChip key={categoryId} id={categoryId} name={lastName(path)} opinions={opinions} />
        ))}
      </div>
    </Section>
  );
}

function About() {
  const { profile, act } = useSession();
  const schema = useSchema();
  const stated = useRead(() => profile.attributes());
  const attributes = schema?.attributes.filter((attribute) => !attribute.sensitive) ?? [];
  if (!stated || attributes.length === 0) {
    return null;
  }
  return (
    <Section title={words.interests.about} note={words.interests.aboutNote}>
      <div class="list">
        {attributes.map(({ name, values }) => (
          <label key={name} class="row">
            <Label title={name.replaceAll("_", " ").replace(/^./u, (letter) => letter.toLocaleUpperCase())} />
            <select
              value={stated[name] ?? ""}
              onChange={({ currentTarget: { value } }) => act(() => profile.setAttribute(name, value || null))}
            >
              <option value="">{words.interests.notSaid}</option>
              {values.map((value) => (
                <option key={value} value={value}>
                  {value}
                </option>
              ))}
            </select>
          </label>
        ))}
      </div>
    </Section>
  );
}
