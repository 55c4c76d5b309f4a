/** The app's start: open the person's profile, and show the screen for where they stand. */

import { render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { openProfile, type Profile } from "../host/index.ts";
import { takeCodeFromAddress, useRoute } from "./address.ts";
import { joinedMark } from "./device.ts";
import { direction, language } from "./language.ts";
import { ToastBar } from "./parts/toast.tsx";
import { Consent } from "./screens/consent.tsx";
import { Home } from "./screens/home.tsx";
import { Join, useLinkCode } from "./screens/join.tsx";
import { Picker } from "./screens/picker.tsx";
import { Splash, Stopped } from "./screens/stopped.tsx";
import { Welcome } from "./screens/welcome.tsx";
import { SessionContext, useNewSession, useSession } from "./session.ts";
import { useUpdate } from "./updates.ts";
import "./styles/base.css";
import "./styles/parts.css";
import "./styles/screens.css";

type Update = (() => void) | null;

function App() {
  const [profile, setProfile] = useState<Profile | null>(null);
  const [failure, setFailure] = useState<unknown>(null);
  const update = useUpdate(profile !== null || failure !== null);

  function open(takeOver: boolean): void {
    setFailure(null);
    setProfile(null);
    openProfile({ takeOver }).then((opened) => {
      setProfile(opened);
      return opened.closed().then(setFailure);
    }, setFailure);
  }

  useEffect(() => open(false), []);

  if (failure) {
    return <Stopped error={failure} update={update} onTakeOver={() => open(true)} />;
  }
  return profile ? <Opened profile={profile} update={update} onFailure={setFailure} /> : <Opening />;
}

/** A newcomer reads the welcome while the SDK loads. */
function Opening() {
  return joinedMark.get() ? <Splash /> : <Welcome />;
}

function Opened(props: { profile: Profile; update: Update; onFailure: (error: unknown) => void }) {
  const session = useNewSession(props.profile, props.onFailure);
  if (!session) {
    return <Opening />;
  }
  return (
    <SessionContext.Provider value={session}>
      <Screen update={props.update} />
      <ToastBar />
    </SessionContext.Provider>
  );
}

function Screen({ update }: { update: Update }) {
  const { standing } = useSession();
  const route = useRoute();
  const [step, setStep] = useState<"welcome" | "consent" | "picker" | "home">(standing.isMember ? "home" : "welcome");
  const isUsingLink = useLinkCode(route);

  useEffect(() => {
    if (standing.enrolled) {
      joinedMark.set("yes");
    }
  }, [standing.enrolled]);
  useEffect(() => {
    if (!standing.isMember) {
      setStep(standing.hasConsent ? "picker" : "welcome");
    }
  }, [standing.isMember, standing.hasConsent]);

  if (standing.isMember) {
    return step === "picker" ? <Picker onDone={() => setStep("home")} /> : <Home route={route} update={update} />;
  }
  if (standing.hasConsent) {
    return <Join isUsingLink={isUsingLink} />;
  }
  if (step === "consent") {
    return <Consent onBack={() => setStep("welcome")} />;
  }
  return <Welcome standing={standing} update={update} onStart={() => setStep("consent")} />;
}

document.documentElement.lang = language;
document.documentElement.dir = direction;
takeCodeFromAddress();
addEventListener("hashchange", takeCodeFromAddress);
render(<App />, document.body.appendChild(document.createElement("div")));
