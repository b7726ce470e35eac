"use strict";
// Every page works without this script. It adds the viewer's zone, values on charts, and a watch on a delivery.

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const clock = new Intl.DateTimeFormat("en-NZ", {
  year: "numeric", month: "2-digit", day: "2-digit", hour: "2-digit", minute: "2-digit",
  hourCycle: "h23", timeZoneName: "short",
});

function inViewersZone(iso) {
  const part = Object.fromEntries(clock.formatToParts(new Date(iso)).map(({ type, value }) => [type, value]));
  return { day: `${part.year}-${part.month}-${part.day}`, time: `${part.hour}:${part.minute}`, zone: part.timeZoneName };
}

function written(iso) {
  const local = inViewersZone(iso);
  return `${local.day} ${local.time} ${local.zone}`;
}

function showLocalTimes(root) {
  for (const each of root.querySelectorAll("time")) each.textContent = written(each.dateTime);
  for (const each of root.querySelectorAll("[data-time]")) {
    const local = inViewersZone(each.dataset.time);
    each.textContent = `${local.day.slice(5)} ${local.time}`;
  }
}

function askInViewersZone() {
  for (const each of document.querySelectorAll("#zone, .zone")) each.textContent = zone;
  for (const each of document.querySelectorAll("input[name=zone]")) each.value = zone;
  for (const each of document.querySelectorAll("input[type=datetime-local]")) {
    const local = each.defaultValue && inViewersZone(`${each.defaultValue}Z`);
    if (local) each.value = `${local.day}T${local.time}`;
  }
}

function readOnHover(figure) {
  const { labels, lefts, lines } = JSON.parse(figure.dataset.readings);
  const plot = figure.querySelector(".plot"), cursor = plot.querySelector(".cursor"), output = plot.querySelector("output");
  let at = labels.length - 1;

  function show(index) {
    at = Math.max(0, Math.min(labels.length - 1, index));
    const label = /T\d\d:/.test(labels[at]) ? written(labels[at]) : labels[at];
    const values = lines.filter(([, value]) => at in value).map(([name, value]) => `${name}: ${value[at]}`);
    output.textContent = [label, ...values].join("\n");
    output.className = lefts[at] > 50 ? "left" : "right";
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, `${lefts[at]}%`);
    cursor.setAttribute("visibility", "visible");
  }
  function hide() {
    output.textContent = "";
    cursor.setAttribute("visibility", "hidden");
  }
  function showNearest(event) {
    const box = plot.getBoundingClientRect(), left = (100 * (event.clientX - box.left)) / box.width;
    show(lefts.reduce((best, each, index) => (Math.abs(each - left) < Math.abs(lefts[best] - left) ? index : best), 0));
  }

  for (const kind of ["pointermove", "pointerdown"]) plot.addEventListener(kind, showNearest);
  plot.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && hide());
  plot.addEventListener("focus", () => show(at));
  plot.addEventListener("blur", hide);
  plot.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, PageUp: -20, PageDown: 20, Home: -Infinity, End: Infinity }[event.key];
    if (!step) return;
    event.preventDefault();
    show(at + step);
  });
}

// While a consumer's table is behind, look again every two seconds, for two minutes at most.
async function watchDelivery() {
  for (let looks = 0; looks < 60 && document.querySelector("[data-again]"); looks++) {
    await new Promise((resume) => setTimeout(resume, 2000));
    const shown = document.querySelector("[data-again]"), reply = await fetch(shown.dataset.again);
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").getElementById("delivery");
    if (fresh && !fresh.dataset.again) {
      showLocalTimes(fresh);
      shown.replaceChildren(...fresh.childNodes);
      delete shown.dataset.again;
    }
  }
}

function hideTableOptionsForOtherSources(source) {
  const update = () => (document.getElementById("for-table").hidden = source.value !== "table");
  source.addEventListener("change", update);
  update();
}

showLocalTimes(document);
askInViewersZone();
document.querySelectorAll("[data-readings]").forEach(readOnHover);
document.querySelectorAll("select#source").forEach(hideTableOptionsForOtherSources);
watchDelivery().catch(() => {}); // The console has been stopped, and the page stays as it is.
