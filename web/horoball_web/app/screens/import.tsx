import { useState } from "preact/hooks";
import { HoroballError, type Matches } from "../../host/index.ts";
import { CategoryRow, type Opinions, placeOf } from "../parts/categories.tsx";
import { Button, Callout, Section, Spinner } from "../parts/controls.tsx";
import { Icon } from "../parts/icon.tsx";
import { Sheet } from "../parts/sheet.tsx";
import { useSchema, useSession } from "../session.ts";
import { explain, words } from "../words.ts";

const MOST_QUESTIONS = 10;
const MOST_NAMES = 50;

/** Import interests from a file, and say what became of them. */
export function Import({ opinions, onClose }: { opinions: Opinions; onClose: () => void }) {
  const { profile, act } = useSession();
  const [matches, setMatches] = useState<Matches | null>(null);
  const [failure, setFailure] = useState("");
  const [isReading, setReading] = useState(false);
  const say = words.imports;

  async function read(file: File): Promise<void> {
    setReading(true);
    setFailure("");
    try {
      setMatches(await profile.importInterests(file));
    } catch (error) {
      // The SDK's refusal of a file names the line at fault, and is written for the person.
      const isAboutFile = error instanceof HoroballError && error.kind === "InvalidError";
      setFailure(isAboutFile ? withoutFolder(error.message) : explain(error));
    }
    setReading(false);
  }

  return (
    <Sheet title={say.title} onClose={onClose}>
      {isReading && <Spinner text={say.reading} />}
      {!(isReading || matches) && (
        <>
          <p>{say.lead}</p>
          {failure ? <Callout title={say.failed} text={failure} /> : <Callout icon="lock" text={say.private} />}
          <label class="button primary">
            <Icon name="upload" />
            {say.choose}
            <input
              class="unseen"
              type="file"
              onChange={({ currentTarget: { files } }) => {
                const file = files?.[0];
                return file && act(() => read(file));
              }}
            />
          </label>
        </>
      )}
      {matches && (
        <>
          <Outcome matches={matches} opinions={opinions} />
          <Button onClick={onClose}>{say.done}</Button>
        </>
      )}
    </Sheet>
  );
}

function Outcome({ matches, opinions }: { matches: Matches; opinions: Opinions }) {
  const schema = useSchema();
  const added = new Set(matches.matched.map((match) => match.categoryId));
  const ambiguous = matches.unmatched.filter((entry) => entry.reason === "ambiguous");
  const questions = ambiguous.slice(0, MOST_QUESTIONS);
  const left = matches.unmatched.filter((entry) => !questions.includes(entry)).map((entry) => entry.name);
  return (
    <>
      <Callout icon="check" title={words.imports.added(added.size)} text="" />
      {questions.map(({ name, candidateIds }) => (
        <Section key={name} title={words.imports.which(name)}>
          <div class="list">
            {schema?.taxonomy
              .filter((category) => candidateIds.includes(category.id))
              .map((category) => (
                <CategoryRow key={category.id} category={category} opinions={opinions} text={placeOf(category)} />
              ))}
          </div>
        </Section>
      ))}
      <Folded summary={words.imports.unknown(left.length)} lines={left.slice(0, MOST_NAMES)} />
      <Folded summary={words.imports.notes} lines={matches.notes.map(withoutFolder)} />
    </>
  );
}

/** Drop the folder in which the host keeps a file while it is read, which means nothing to the person. */
function withoutFolder(message: string): string {
  return message.replaceAll(/\/\w+\/[0-9a-f-]{36}\//g, "");
}

function Folded({ summary, lines }: { summary: string; lines: readonly string[] }) {
  if (lines.length === 0) {
    return null;
  }
  return (
    <details>
      <summary>{summary}</summary>
      {lines.map((line) => (
        <p key={line} class="note" dir="auto">
          {line}
        </p>
      ))}
    </details>
  );
}
