import { useEffect, useState } from "preact/hooks";
import type { Statement } from "../../host/index.ts";
import { money } from "../format.ts";
import { Button, Callout, Empty, Label, Section, Spinner, Title } from "../parts/controls.tsx";
import { useSession } from "../session.ts";
import { explain, words } from "../words.ts";

/** The Earnings tab. Opening it asks the coordinator, which so learns that it was opened and nothing more. */
export function Earnings() {
  const { profile, standing } = useSession();
  const [statement, setStatement] = useState<Statement | null>(null);
  const [failure, setFailure] = useState("");
  const isHelping = standing.consents.training || standing.consents.measurement;
  useEffect(() => {
    if (!failure) {
      profile.statement().then(setStatement, (error) => setFailure(explain(error)));
    }
  }, [profile, failure]);
  return (
    <>
      <Title title={words.tabs.earnings} lead={words.earnings.lead} />
      {!isHelping && <Callout text={words.earnings.notHelping} />}
      {statement && <Amounts statement={statement} />}
      {!(statement || failure) && <Spinner text={words.loading} />}
      {failure && (
        <Empty icon="coins" title={words.earnings.failedTitle} text={failure}>
          <Button onClick={() => setFailure("")}>{words.tryAgain}</Button>
        </Empty>
      )}
    </>
  );
}

function Amounts({ statement }: { statement: Statement }) {
  const say = words.earnings;
  const row = (title: string, minor: number) => (
    <div class="row">
      <Label title={title} />
      <span class="amount">{money(minor, statement.currency)}</span>
    </div>
  );
  return (
    <>
      <div class="hero total">
        <p>{say.total}</p>
        <strong>{money(statement.earnedMinor, statement.currency)}</strong>
        <p>{statement.reports > 0 ? say.helped(statement.reports) : say.notYet}</p>
      </div>
      <Section title={say.sources} note={say.note}>
        <div class="list">
          {row(say.credits, statement.earnedMinor - statement.shareMinor)}
          {row(say.share, statement.shareMinor)}
        </div>
      </Section>
      <Section title={say.payments}>
        <div class="list">
          {row(say.owed, statement.owedMinor)}
          {row(say.inPayout, statement.inPayoutMinor)}
          {row(say.paid, statement.paidMinor)}
        </div>
      </Section>
    </>
  );
}
