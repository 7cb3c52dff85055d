// A click on any code copies it.

async function copy(code) {
  getSelection().selectAllChildren(code);
  // The clipboard's own interface is absent from a page that is served over plain HTTP.
  const copied = document.execCommand("copy") || (await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false));
  if (!copied) return;
  getSelection().removeAllRanges();
  document.querySelector("code.copied")?.classList.remove("copied");
  code.classList.add("copied");
}

function offerCopy(code) {
  Object.assign(code, { tabIndex: 0, role: "button", title: "Click to copy" });
  // A drag selects a part of it, and is no click.
  code.onclick = () => getSelection().isCollapsed && copy(code);
  code.onkeydown = (event) => event.key === "Enter" && copy(code);
}

document.querySelectorAll("code").forEach(offerCopy);
