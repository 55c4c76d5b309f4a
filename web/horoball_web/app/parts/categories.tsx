/** Finding categories, and saying what one thinks of them. */

import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Category, Interest } from "../../host/index.ts";
import { linkTo } from "../address.ts";
import { useRead, useSchema, useSession } from "../session.ts";
import { words } from "../words.ts";
import { IconButton, Label } from "./controls.tsx";
import { Icon } from "./icon.tsx";

const MOST_RESULTS = 30;

/** The interest that counts for each category, by its id. */
export type Opinions = ReadonlyMap<string, Interest>;

/** Read the person's interests. As in the SDK, what they stated outranks other sources, and then the latest wins. */
export function useOpinions(): Opinions | undefined {
  return useRead(async (profile) => {
    const rank = (interest: Interest) => (interest.source === "stated" ? 1 : 0);
    const interests = await profile.interests();
    interests.sort((first, second) => rank(first) - rank(second) || first.recordedAt - second.recordedAt);
    return new Map(interests.map((interest) => [interest.categoryId, interest]));
  });
}

/** Give the categories that can be chosen, by their parent's id. Sensitive ones are left out, as nothing uses them. */
export function useChildren(): ReadonlyMap<string | null, readonly Category[]> {
  const schema = useSchema();
  return useMemo(() => {
    const children = new Map<string | null, Category[]>();
    for (const category of schema?.taxonomy.filter(({ sensitive }) => !sensitive) ?? []) {
      const siblings = children.get(category.parentId) ?? [];
      siblings.push(category);
      children.set(category.parentId, siblings);
    }
    return children;
  }, [schema]);
}

/** Give the part of a category's path that leads to it. */
export function placeOf(category: Category): string {
  return category.path.split(" > ").slice(0, -1).join(" › ");
}

/** A search box, above its results or, while it is empty, above its children. */
export function Search(props: {
  label: string;
  row: (found: Category) => ComponentChildren;
  children?: ComponentChildren;
}) {
  const [typed, setTyped] = useState("");
  const query = typed.trim();
  const found = useRead(async (profile) => (query ? profile.searchCategories(query, MOST_RESULTS) : null), query);
  const isSearching = query !== "" && found;
  return (
    <>
      <label class="search">
        <Icon name="search" />
        <input
          type="search"
          dir="auto"
          aria-label={props.label}
          placeholder={props.label}
          autocomplete="off"
          spellcheck={false}
          maxLength={100}
          value={typed}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
      </label>
      {!isSearching && props.children}
      {isSearching && found.length > 0 && <div class="list">{found.map(props.row)}</div>}
      {isSearching && found.length === 0 && <p class="note">{words.interests.noMatch(query)}</p>}
    </>
  );
}

interface CategoryRowProps {
  category: Category;
  opinions: Opinions;
  title?: string;
  text?: string;
  /** Whether the name leads to the categories below. */
  opens?: boolean;
}

/** A category's name, with buttons to like and to dislike it. */
export function CategoryRow({ category, opinions, title = category.name, text, opens }: CategoryRowProps) {
  const { profile, act } = useSession();
  const ids = [category.id];
  const liked = opinions.get(category.id)?.liked;
  return (
    <div class="row category">
      {opens ? (
        <a href={linkTo("interests", category.id)}>
          <Label title={title} text={text} />
          <Icon name="next" />
        </a>
      ) : (
        <Label title={title} text={text} />
      )}
      <IconButton
        icon="ban"
        label={words.interests.dislike(category.name)}
        pressed={liked === false}
        onClick={() => act(() => (liked === false ? profile.remove(ids) : profile.dislike(ids)))}
      />
      <IconButton
        icon="heart"
        label={words.interests.like(category.name)}
        pressed={liked === true}
        onClick={() => act(() => (liked ? profile.remove(ids) : profile.like(ids)))}
      />
    </div>
  );
}

/** A pill that likes a category, or takes the like back. */
export function LikeChip({ id, name, opinions }: { id: string; name: string; opinions: Opinions }) {
  const { profile, act } = useSession();
  const liked = opinions.get(id)?.liked === true;
  const toggle = () => act(() => (liked ? profile.remove([id]) : profile.like([id])));
  return (
    <button type="button" class="chip" aria-pressed={liked} onClick={toggle}>
      <Icon name={liked ? "check" : "plus"} />
      <bdi>{name}</bdi>
    </button>
  );
}
