// This module drives a training run on the server, for the pages "Playground" and "Watch it learn".
//
// The run only moves when the page asks for a *frame*: some more training, and a picture of the result. The
// *pace* says how much: "still" for none, "step" for one step or epoch, "frame" for as much as suits an
// animation, and "end" for a larger chunk. A change of the *setup*, which is the run's settings, starts a new
// run, which waits at its beginning.
//
// `commitDrafts` takes what the user has typed into the page's state, and `actionCount` counts the user's
// changes of that state. A `Query` keeps the server's last `answer`, and `isFresh` says whether that answers
// the latest request.
import { button, h } from "./dom.js";
import { tContext } from "./i18n.js";
import { Query, post, showError } from "./server.js";
import { actionCount, commitDrafts, redraw, setState } from "./state.js";

const MIN_FRAME_MILLISECONDS = 25;
const NO_INTENT = { setupKey: null, pace: null, steps: 0 };

function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

export class Training {
  frames = []; // the latest frame of the run on screen; or with `keepsHistory`, all its frames

  // The user has asked either for a `pace` to keep up, or for a number of single `steps`. That intent holds
  // only for the setup whose JSON is its `setupKey`.
  #intent = NO_INTENT;
  #resets = 0;
  #isInFlight = false;
  #actionCountAtFailure; // A frame that has failed is not asked for again until the user's next action.
  #shownDisplayKey; // what `readDisplay()` returned for the frame on screen, as JSON

  // `path` is the prefix of the routes. `readSetup()` returns the run's settings, and `readDisplay()` what a
  // frame is to show of it, such as the axes of a plot.
  constructor(path, readSetup, readDisplay, { keepsHistory = false } = {}) {
    this.path = path;
    this.readSetup = readSetup;
    this.readDisplay = readDisplay;
    this.keepsHistory = keepsHistory;
    // This query starts a run, and its answer's `run` is the key by which the server knows that run.
    // With `hasProse`, a change of language would send the request again, and so start another run.
    this.start = new Query(`${path}/start`, { hasProse: false });
  }

  get frame() {
    return this.frames.at(-1);
  }

  // Whether the frame on screen is of the run that the settings describe.
  get isFresh() {
    return this.start.isFresh && this.frame?.run === this.start.answer.run;
  }

  get isDone() {
    return this.isFresh && this.frame.done;
  }

  get isRunning() {
    return Boolean(this.#intent.pace || this.#intent.steps);
  }

  // The count of resets makes the same settings another request, and so another run.
  get #setup() {
    return { ...this.readSetup(), resets: this.#resets };
  }

  // Start the run, or fetch its next frame, if either is due. The view calls this whenever it is drawn.
  update() {
    this.start.ask(this.#setup);
    if (this.#intent.setupKey !== JSON.stringify(this.#setup) || this.isDone) this.#intent = NO_INTENT;
    if (this.#isInFlight || !this.start.isFresh || this.#actionCountAtFailure === actionCount) return;
    // A new run, or a new choice of what to show, is drawn before any more training.
    if (!this.isFresh || this.#shownDisplayKey !== JSON.stringify(this.readDisplay())) {
      this.#fetchFrame("still");
    } else if (this.isRunning) {
      this.#fetchFrame(this.#intent.pace ?? "step");
    }
  }

  // Keep training at a pace, "frame" or "end", until the run is paused or done.
  play(pace) {
    commitDrafts();
    this.#intent = { setupKey: JSON.stringify(this.#setup), pace, steps: 0 };
  }

  pause() {
    this.play(null);
  }

  // Take one more step, after any that are still waiting.
  queueStep() {
    commitDrafts();
    const setupKey = JSON.stringify(this.#setup);
    const waiting = this.#intent.setupKey === setupKey ? this.#intent.steps : 0;
    this.#intent = { setupKey, pace: null, steps: waiting + 1 };
  }

  // Start a new run, after making these changes to the state.
  reset(changes) {
    this.#resets++;
    setState(changes);
  }

  async #fetchFrame(pace) {
    const { run } = this.start.answer;
    const display = this.readDisplay();
    const beganAt = performance.now();
    if (pace === "step") this.#intent.steps--;
    this.#isInFlight = true;
    try {
      const frame = await post(`${this.path}/frame`, { run, pace, ...display });
      this.#addFrame({ ...frame, run }, pace);
      this.#shownDisplayKey = JSON.stringify(display);
      redraw();
      await sleep(MIN_FRAME_MILLISECONDS - (performance.now() - beganAt));
    } catch (error) {
      this.#intent = NO_INTENT;
      this.#actionCountAtFailure = actionCount;
      showError(error);
    }
    this.#isInFlight = false;
    redraw();
  }

  #addFrame(frame, pace) {
    if (this.frame?.run !== frame.run) {
      this.frames = [frame];
      return;
    }
    // A frame may leave out what never changes, such as a plot's layout, so it is laid over the last frame.
    const wholeFrame = { ...this.frame, ...frame };
    if (!this.keepsHistory) {
      this.frames = [wholeFrame];
    } else if (pace === "still") {
      // Nothing was trained, so this frame replaces the last.
      this.frames = [...this.frames.slice(0, -1), wholeFrame];
    } else {
      this.frames = [...this.frames, wholeFrame];
    }
  }

  // Draw the buttons that control the run.
  drawButtons(stepLabel, reset = () => this.reset()) {
    const ifDone = { "aria-disabled": this.isDone };
    return h(
      "span",
      { class: "bar" },
      this.#playButton(reset),
      button(stepLabel, () => this.queueStep(), ifDone),
      button(tContext("button", "To the end"), () => this.play("end"), ifDone),
      button(tContext("button", "Reset"), reset),
    );
  }

  #playButton(reset) {
    const isPlaying = this.#intent.pace && !this.start.error;
    const toggle = () => {
      commitDrafts();
      this.start.ask(this.#setup); // What has been typed may make this another run.
      if (this.isDone) reset();
      this.play(isPlaying ? null : "frame");
    };
    let label = tContext("button", "Train");
    if (this.isDone) {
      label = tContext("button", "Train again");
    } else if (isPlaying) {
      label = tContext("button", "Pause");
    }
    return button(label, toggle, { class: "primary play" });
  }
}
