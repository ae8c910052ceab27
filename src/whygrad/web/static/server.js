// This module asks the server for what the pages show, and collects the errors that the user should see.
//
// An *action* is anything that the user does to change the page's state, and `actionCount` counts them.
import { t } from "./i18n.js";
import { actionCount, lang, loadFromSession, redraw, saveToSession } from "./state.js";

// This random name identifies the browser tab to the server, which has a quota for each such *visitor*.
const visitor = loadFromSession("visitor") ?? makeVisitorName();

let notice = null; // the last error that was given to `showError`, with the action that it followed
let queryErrors = []; // of the queries that were asked while the page was drawn

function makeVisitorName() {
  const [randomNumber] = crypto.getRandomValues(new BigUint64Array(1));
  const name = randomNumber.toString(36);
  saveToSession("visitor", name);
  return name;
}

export function noAnswerError() {
  return new Error(t("The server does not answer. Is whygrad serve still running?"));
}

// Send an object or a file to a route under /api, and return the answer.
// An error that this throws has a `message` for the user, and may name the `field` that it is about.
export async function post(path, body = {}, query = {}) {
  const isFile = body instanceof File;
  const parameters = new URLSearchParams({ ...query, lang, visitor });
  let response;
  let answer;
  try {
    response = await fetch(`/api/${path}?${parameters}`, {
      method: "POST",
      headers: isFile ? {} : { "Content-Type": "application/json" },
      body: isFile ? body : JSON.stringify(body),
    });
    answer = await response.json();
  } catch {
    throw noAnswerError();
  }
  if (!response.ok) {
    const error = new Error(answer.error);
    error.field = answer.field;
    throw error;
  }
  return answer;
}

// Show an error's message until the user's next action.
export function showError({ message }) {
  notice = { message, actionCount };
  redraw();
}

// Return the messages for the page that has just been drawn, and start a new list for the next.
export function takeErrorMessages() {
  const messages = queryErrors.map((error) => error.message);
  queryErrors = [];
  if (notice?.actionCount === actionCount) messages.push(notice.message);
  return [...new Set(messages)];
}

// A query is something that a view needs from the server. The view calls `ask` whenever it is drawn, and gets
// the last good answer. The page is drawn again when a new answer comes.
//
// One request is in flight at a time. An error stands until the user's next action, which asks again.
export class Query {
  answer = null;
  request = null; // the body that `answer` answers
  error = null;

  // A key is a request's body and language, as one string.
  #wantedKey;
  #answeredKey;
  #failure = null; // the key that failed, and the action that it followed
  #isInFlight = false;

  // An answer to an outdated request is dropped, unless the query `followsSlider`: while a slider is
  // dragged, a slightly old answer is better than none. If the answer `hasProse`, it is asked for again when
  // the language changes.
  constructor(path, { followsSlider = false, hasProse = true } = {}) {
    this.path = path;
    this.followsSlider = followsSlider;
    this.hasProse = hasProse;
  }

  // Whether `answer` answers the latest request.
  get isFresh() {
    return this.answer != null && this.#answeredKey === this.#wantedKey;
  }

  ask(body = {}) {
    const key = JSON.stringify([body, this.hasProse ? lang : null]);
    this.#wantedKey = key;
    const hasJustFailed = this.#failure?.key === key && this.#failure.actionCount === actionCount;
    if (this.isFresh) {
      this.error = null;
    } else if (!this.#isInFlight && !hasJustFailed) {
      this.#send(body, key);
    }
    if (this.error) queryErrors.push(this.error);
    return this.answer;
  }

  // A subclass may override this method. It is called with the error and the body of a failed request.
  onError() {}

  async #send(body, key) {
    this.#isInFlight = true;
    try {
      const answer = await post(this.path, body);
      if (key === this.#wantedKey || this.followsSlider) {
        this.answer = answer;
        this.request = body;
        this.error = null;
        this.#answeredKey = key;
      }
    } catch (error) {
      if (key === this.#wantedKey) {
        this.error = error;
        this.#failure = { key, actionCount };
        this.onError(error, body);
      }
    }
    this.#isInFlight = false;
    redraw();
  }
}

// This asks for the pages' configuration: the kinds of model that the server offers, and the activations to
// choose from.
export const offer = new Query("offer", { hasProse: false });

// Decode an array of bytes, which the server sends in base 64.
export function decodeBytes(base64) {
  return Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
}
