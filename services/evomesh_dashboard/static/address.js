// Tells the server who is signing in, and the tenant and view that the address names. The secret is
// kept in local storage and not in a cookie, which would go to every other server on this host.

const phone = matchMedia("(max-width: 700px)");
let visit = 0;
let known; // the address as the server knows it

function announce(typed) {
  const linked = location.hash.match(/^#key=(.*)/)?.[1];
  if (linked !== undefined) history.replaceState(null, "", "#/");
  known = location.hash;
  const secrets = [typed ?? linked, localStorage.getItem("key")].filter(Boolean);
  const tenant = new URLSearchParams(location.search).get("tenant") ?? "";
  emitEvent("seen", !document.hidden);
  emitEvent("narrow", phone.matches);
  emitEvent("address", { secrets, tenant, path: location.hash.slice(2), visit: ++visit });
  scrollTo(0, 0);
}

// Only a secret that has signed in is kept, so an old link signs nobody out.
// The tenant stands before the #, so that every link on the page has it too.
function signedIn(secret, tenant) {
  localStorage.setItem("key", secret);
  history.replaceState(null, "", `?tenant=${tenant}${location.hash}`);
}

function signOut() {
  localStorage.removeItem("key");
  history.replaceState(null, "", location.pathname);
  announce();
}

function actFor(tenant) {
  location.assign(`?tenant=${tenant}${location.hash.match(/^#\/\w*/)[0]}`);
}

// A view that has been left may still be heard from, even before the move has been announced.
function remember(during, address) {
  if (during !== visit || location.hash !== known) return;
  history.replaceState(null, "", address);
  known = location.hash;
}

addEventListener("hashchange", () => announce());
addEventListener("storage", (change) => change.key === "key" && announce()); // in another tab
phone.addEventListener("change", () => emitEvent("narrow", phone.matches));
document.addEventListener("visibilitychange", () => emitEvent("seen", !document.hidden));
