// Recording a query. The countdown is shown, never sounded, and no sound is recorded.

import { $, openDialog } from "./dom.js";
import { askClip } from "./search.js";

const COUNTDOWN = 3;
const SECONDS = 4;
const dialog = $("#webcam");
const [video, cue, record] = ["video", ".cue", "#record"].map((part) => $(part, dialog));
const second = () => new Promise((resolve) => setTimeout(resolve, 1000));

export async function openWebcam() {
  openDialog(dialog);
  record.disabled = true;
  try {
    video.srcObject = await navigator.mediaDevices.getUserMedia({ video: { height: 720 } });
  } catch (error) {
    $(".problem", dialog).textContent = `The webcam cannot be used: ${error.message}`;
    return;
  }
  if (!dialog.open) return release();
  record.disabled = false;
  record.focus();
}

function release() {
  video.srcObject?.getTracks().forEach((track) => track.stop());
  video.srcObject = null;
}

/** Null if the dialog was closed meanwhile. */
async function film(stream) {
  const count = async (from, text) => {
    for (let left = from; left > 0 && video.srcObject === stream; left -= 1) {
      cue.textContent = text(left);
      await second();
    }
    return video.srcObject === stream;
  };
  if (!(await count(COUNTDOWN, String))) return null;
  const recorder = new MediaRecorder(stream);
  const filmed = new Promise((resolve) => (recorder.ondataavailable = ({ data }) => resolve(data)));
  recorder.start();
  video.parentElement.classList.add("recording");
  const whole = await count(SECONDS, (left) => `Sign now · ${left}`);
  video.parentElement.classList.remove("recording");
  recorder.stop();
  return whole ? filmed : null;
}

record.addEventListener("click", async () => {
  record.disabled = true;
  $(".problem", dialog).textContent = "";
  try {
    const blob = await film(video.srcObject);
    cue.textContent = blob ? "…" : "";
    if (blob) await askClip(blob, "Webcam", false).then(() => dialog.close());
  } catch (error) {
    $(".problem", dialog).textContent = error.message;
  }
  cue.textContent = "";
  record.disabled = !video.srcObject;
  if (dialog.open) record.focus();
});
dialog.addEventListener("close", release);
