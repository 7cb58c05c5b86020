// Questions for nodes/routes.py. The server reads all files and typed text, so a panel shows what a run will do.

import { api } from "../../scripts/api.js";
import { refresh } from "./panels.js";

const REMEMBERED = 200;
const RETRY_MS = 5000;

/** Null while the answer is on its way. @type {Map<string, object | null>} */
const answers = new Map();

/** @type {<Q extends keyof Answers>(question: Q, text: string) => Promise<Answer<Q>>} */
export async function request(question, text) {
  const response = await api.fetchApi(`/reins/${question}`, { method: "POST", body: text });
  if (!response.ok) throw new Error(`ComfyUI answered ${response.status}. Restart it, and reload this page.`);
  return response.json();
}

/** @type {<Q extends keyof Answers>(question: Q, text: string, answer: Answer<Q> | null) => void} */
export function remember(question, text, answer) {
  answers.delete(`${question}:${text}`);
  answers.set(`${question}:${text}`, answer);
  if (answers.size > REMEMBERED) answers.delete(answers.keys().next().value ?? "");
}

/**
 * The answer if it is here. If not, the panels are drawn again when it comes.
 * @type {<Q extends keyof Answers>(question: Q, text?: string) => Answer<Q> | null}
 */
export function ask(question, text = "") {
  const key = `${question}:${text}`;
  if (!answers.has(key)) {
    request(question, text)
      .catch((error) => {
        setTimeout(() => answers.delete(key), RETRY_MS);
        return { error: `Reins cannot reach the server. ${error.message}` };
      })
      .then((answer) => remember(question, text, answer))
      .then(refresh);
  }
  const answer = answers.get(key) ?? null;
  remember(question, text, answer); // what is in use stays longest
  return answer;
}

export function forgetFiles() {
  for (const key of answers.keys()) if (key.startsWith("layout:")) answers.delete(key);
  refresh();
}
