import { CategoryRow, LikeChip, placeOf, Search, useChildren, useOpinions } from "../parts/categories.tsx";
import { Button, Empty, Section, Title } from "../parts/controls.tsx";
import { useSchema } from "../session.ts";
import { words } from "../words.ts";

const MOST_GROUPS = 30;
const MOST_IN_GROUP = 8;

/** A newcomer's first interests: a few from each top category, and a search for the rest. */
export function Picker({ onDone }: { onDone: () => void }) {
  const schema = useSchema();
  const children = useChildren();
  const opinions = useOpinions() ?? new Map();
  const tops = children.get(null) ?? [];
  const groups = tops.filter((top) => children.has(top.id)).slice(0, MOST_GROUPS);
  const alone = tops.filter((top) => !children.has(top.id)).slice(0, MOST_GROUPS);
  const chips = (categories: typeof tops) => (
    <div class="chips">
      {categories.map(({ id, name }) => (
        <LikeChip key={id} id={id} name={name} opinions={opinions} />
      ))}
    </div>
  );
  return (
    <main class="step">
      <Title title={words.picker.title} lead={words.picker.lead} />
      {schema === null && <Empty icon="heart" title={words.interests.waitingTitle} text={words.interests.waiting} />}
      {tops.length > 0 && (
        <Search
          label={words.interests.search}
          row={(found) => <CategoryRow key={found.id} category={found} opinions={opinions} text={placeOf(found)} />}
        >
          {groups.map((top) => (
            <Section key={top.id} title={top.name}>
              {chips(children.get(top.id)?.slice(0, MOST_IN_GROUP) ?? [])}
            </Section>
          ))}
          {alone.length > 0 && chips(alone)}
        </Search>
      )}
      <footer>
        <Button kind={opinions.size > 0 ? "primary" : "soft"} onClick={onDone}>
          {opinions.size > 0 ? words.picker.done : words.picker.skip}
        </Button>
      </footer>
    </main>
  );
}
