// Likeness of form along the chosen hit's video, fetched a section at a time, the nearest first.
// The dots are the hits' own scores, in which text, frequency and rivals count too.

import { get } from "./api.js";
import { $, clock, complain } from "./dom.js";
import { choose, corpus, hasOneForm, isCalibrated, on, personOf, placeName, state } from "./state.js";

const canvas = $("#timeline canvas");
const MARGIN = { left: 30, right: 8, top: 14, bottom: 20 };
const TICKS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400];
let curves = new Map();
let loading = false;

function sectionsOf(person) {
  if (!curves.has(person.id)) curves.set(person.id, new Map());
  return curves.get(person.id);
}

async function load() {
  if (loading) return;
  loading = true;
  try {
    while (state.chosen && state.page === "review") {
      const person = personOf(state.chosen);
      const sections = sectionsOf(person);
      const here = (state.chosen.start - person.start) / corpus.section - 0.5;
      const count = Math.ceil((person.end - person.start) / corpus.section);
      const [section] = [...Array(count).keys()]
        .filter((number) => !sections.has(number))
        .sort((a, b) => Math.abs(a - here) - Math.abs(b - here));
      if (section === undefined) break;
      const asked = { person: person.id, section };
      sections.set(section, await get(`queries/${state.scoredBy}/scores`, asked));
      draw();
    }
  } catch (error) {
    // A verdict that was not stored matters more than a chart.
    if (!$("#toast.error:not(:empty)")) complain(error);
  }
  loading = false;
}

function scales(person) {
  const wide = canvas.clientWidth - MARGIN.left - MARGIN.right;
  const high = canvas.clientHeight - MARGIN.top - MARGIN.bottom;
  return {
    x: (time) => MARGIN.left + (wide * time) / person.video.duration,
    y: (score) => MARGIN.top + high * (1 - score),
  };
}

const colour = (name) => getComputedStyle(canvas).getPropertyValue(`--${name}`);
const middle = (hit) => (hit.start + hit.end) / 2;
const neighbours = () => state.hits.filter((hit) => hit.person === state.chosen?.person);

function draw() {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const person = state.chosen && personOf(state.chosen);
  $("#timeline-name").textContent = person ? placeName(person) : "the video";
  if (!person) return;
  $("#timeline-kind").textContent = hasOneForm() ? "Curve: form alone, along" : "Hits along";
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const scale = scales(person);
  const left = scale.x(state.chosen.start);
  pen.fillStyle = colour("accent-wash");
  pen.fillRect(left - 4, 2, scale.x(state.chosen.end) - left + 8, scale.y(0) - 2);
  drawAxes(pen, scale, person.video.duration);
  for (const section of sectionsOf(person).values()) drawCurve(pen, scale, section);
  for (const hit of neighbours().reverse()) drawHit(pen, scale, hit);
  drawHit(pen, scale, state.chosen);
}

function drawAxes(pen, { x, y }, duration) {
  pen.font = `11px ${getComputedStyle(canvas).fontFamily}`;
  pen.fillStyle = colour("muted");
  pen.strokeStyle = colour("line");
  for (const level of isCalibrated() ? [0, corpus.threshold, 1] : [0, 1]) {
    pen.setLineDash(level % 1 ? [4, 3] : []);
    pen.stroke(new Path2D(`M${x(0)} ${Math.round(y(level)) + 0.5}H${x(duration)}`));
    pen.fillText(String(Number(level.toFixed(2))), 0, y(level) + 4);
  }
  pen.textAlign = "center";
  const tick = TICKS.find((seconds) => x(seconds) - x(0) >= 70) ?? duration;
  for (let time = 0; x(time) < canvas.clientWidth - 20; time += tick) {
    pen.fillText(clock(time, 0), x(time), y(0) + 15);
  }
}

function drawCurve(pen, { x, y }, { start, step, scores }) {
  // Each point is the highest score in its pixel, so that no peak is lost in a long video.
  const group = Math.max(1, Math.floor(1 / (x(step) - x(0))));
  const line = new Path2D(`M${x(start)} ${y(0)}`);
  for (let first = 0; first < scores.length; first += group) {
    const time = start + (first + group / 2) * step;
    line.lineTo(x(time), y(Math.max(...scores.slice(first, first + group))));
  }
  line.lineTo(x(start + scores.length * step), y(0));
  pen.fillStyle = pen.strokeStyle = colour("accent");
  pen.lineJoin = "round";
  pen.globalAlpha = 0.22;
  pen.fill(line);
  pen.globalAlpha = 0.6;
  pen.stroke(line);
  pen.globalAlpha = 1;
}

function drawHit(pen, { x, y }, hit) {
  const [left, top] = [x(middle(hit)), y(hit.score ?? 0)];
  const accepted = hit.saving ? null : hit.accepted;
  const radius = (accepted === null ? 3 : 6) + (hit === state.chosen ? 2 : 0);
  pen.fillStyle = colour({ true: "yes", false: "no", null: "accent" }[accepted]);
  pen.strokeStyle = colour("panel");
  pen.lineWidth = 1.5;
  pen.beginPath();
  pen.arc(left, top, radius, 0, 2 * Math.PI);
  pen.stroke();
  pen.fill();
  const mark = { true: "m-3 0 2 2.3 4-4.6", false: "m-2.3-2.3 4.6 4.6m0-4.6-4.6 4.6" }[accepted];
  if (mark) pen.stroke(new Path2D(`M${left} ${top}${mark}`));
}

canvas.addEventListener("click", (event) => {
  if (!state.chosen) return;
  const { x } = scales(personOf(state.chosen));
  const distance = (hit) => Math.abs(x(middle(hit)) - event.offsetX);
  choose(neighbours().sort((a, b) => distance(a) - distance(b))[0]);
});

let curvesOf = null;
on("chosen", () => {
  if (curvesOf !== state.scoredBy) [curves, curvesOf] = [new Map(), state.scoredBy];
  draw();
  load();
});
for (const event of ["changed", "saving", "described"]) on(event, draw);
new ResizeObserver(draw).observe(canvas);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
