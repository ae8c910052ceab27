// This module words the page's text in the user's language, from the same gettext catalogue that Python uses.
//
// The scripts hold the English: t("Step {step} of {total}", { step, total }). Babel extracts these calls,
// both for the catalogue and to tell the server which translations to send. So the English must be a string
// literal, and a call must not stand inside another call's arguments or inside a template string.
import { lang } from "./state.js";

// gettext puts this character between a context and its message, to make one key of them.
const CONTEXT_SEPARATOR = "\u0004";
const FIELD = /\{(\w+)\}/g; // as in "{count} rows"

let chinese = null; // each English template's Chinese, once it has been fetched

// Fetch what a language needs, if that has not been done. English needs nothing.
export async function loadTranslations(language) {
  if (language === "en" || chinese) return;
  const response = await fetch("/static/zh.json");
  if (!response.ok) throw new Error(response.statusText);
  chinese = new Map(Object.entries(await response.json()));
}

function translate(key, english, fields) {
  const translation = lang === "zh" ? chinese?.get(key) : null;
  return (translation ?? english).replace(FIELD, (_, name) => fields[name]);
}

// Word a message, and fill in its fields.
export function t(english, fields = {}) {
  return translate(english, english, fields);
}

// Word a message whose English has another meaning elsewhere, and so needs Chinese of its own.
export function tContext(context, english, fields = {}) {
  return translate(context + CONTEXT_SEPARATOR + english, english, fields);
}
