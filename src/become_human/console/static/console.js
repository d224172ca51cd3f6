// Keeps the playground's room up to date, and guards unsaved text. All markup comes from the server.

const POLL_MS = 400;

function guard(form) {
  let unsaved = "unsaved" in form.dataset;
  form.addEventListener("input", () => (unsaved = true));
  form.addEventListener("submit", () => (unsaved = false));
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
  addEventListener("keydown", (event) => {
    if (event.key === "s" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      form.requestSubmit();
    }
  });
}

// Only what has changed is replaced, so focus, a selection and a screen reader's place all survive.
function update(live, fresh) {
  const wanted = new Map([...fresh.children].map((child) => [child.id, child]));
  for (const child of [...live.children]) {
    const next = wanted.get(child.id);
    if (!next) child.remove();
    else if (!next.isEqualNode(child)) child.replaceWith(next);
    wanted.delete(child.id);
  }
  live.append(...wanted.values());
}

function play(composer) {
  const [log, trouble, replying] = ["log", "trouble", "replying"].map((id) => document.getElementById(id));
  const { text, speaker, reply_to: replyTo } = composer.elements;
  let queue = Promise.resolve();
  let lost = false;

  async function exchange(path, fields) {
    const options = fields && { method: "POST", body: new URLSearchParams(fields) };
    const response = await fetch(path, options).catch(() => null);
    const page = new DOMParser().parseFromString((await response?.text().catch(() => "")) ?? "", "text/html");
    if (!page.getElementById("log")) {
      trouble.textContent = page.querySelector("[role=alert]")?.textContent ?? trouble.dataset.lost;
      trouble.hidden = false;
      lost = !fields;
      return false;
    }
    if (fields || lost) trouble.hidden = true;
    lost = false;
    const following = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    for (const live of document.querySelectorAll("[data-live]")) update(live, page.getElementById(live.id));
    if (following || fields) log.scrollTop = log.scrollHeight;
    return true;
  }

  // One at a time, so that messages arrive in order and an old room never replaces a newer one.
  const ask = (path, fields) => (queue = queue.then(() => exchange(path, fields)));

  function aimAt(messageId, quote = "") {
    replyTo.value = messageId;
    replying.hidden = !messageId;
    replying.querySelector(".quote").textContent = quote;
    text.focus();
  }

  composer.addEventListener("submit", async (event) => {
    event.preventDefault();
    const [fields, written] = [new FormData(composer), text.value];
    text.value = "";
    aimAt("");
    if (!(await ask(composer.action, fields))) text.value = written + text.value;
  });

  text.addEventListener("keydown", (event) => {
    // Enter also ends a Korean syllable, and Safari tells that only by the key code.
    if (event.isComposing || event.keyCode === 229) return;
    if (event.key === "Escape") aimAt("");
    if (event.key === "Enter" && !event.shiftKey) {
      event.preventDefault();
      if (text.value.trim()) composer.requestSubmit();
    }
  });

  document.addEventListener("click", (event) => {
    const button = event.target.closest("button");
    const { post, reply, quote, insert } = button?.dataset ?? {};
    if (post) ask(post, { speaker: speaker.value, [button.name]: button.value });
    if (reply !== undefined) aimAt(reply, quote);
    if (insert) {
      text.setRangeText(insert, text.selectionStart, text.selectionEnd, "end");
      text.focus();
    }
    // A pointer has chosen who speaks. Arrow keys, which click too, must be able to go on choosing.
    if (event.target.name === "speaker" && event.pointerType) text.focus();
  });

  log.scrollTop = log.scrollHeight;
  (async function poll() {
    if (!document.hidden) await ask("/playground/room");
    setTimeout(poll, POLL_MS);
  })();
}

document.querySelectorAll("form[data-guard]").forEach(guard);
document.querySelectorAll("#composer").forEach(play);
// On a phone the list of files or channels is one scrolling line.
const side = document.querySelector(".side");
if (side) side.scrollLeft = (side.querySelector("[aria-current]")?.offsetLeft ?? 0) - 48;
