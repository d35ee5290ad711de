// Recording a query. The countdown is shown, never sounded, and no sound is recorded.

import { $, complain, openDialog } from "./dom.js";
import { askClip } from "./search.js";

const COUNTDOWN = 3;
const SECONDS = 4;
const ADVICE = {
  NotAllowedError:
    "The camera is blocked. Allow it with the icon at the left of the address bar, or for this " +
    "browser in the computer’s privacy settings, and then choose Webcam again.",
  NotFoundError: "No camera was found. Plug one in, or drop a clip on the page.",
  NotReadableError: "The camera is busy. Close the program that uses it, and choose Webcam again.",
};
const dialog = $("#webcam");
const [video, cue, record] = ["video", ".cue", "#record"].map((part) => $(part, dialog));
const second = () => new Promise((resolve) => setTimeout(resolve, 1000));

export async function openWebcam() {
  openDialog(dialog);
  record.disabled = true;
  try {
    video.srcObject = await navigator.mediaDevices.getUserMedia({ video: { height: 720 } });
  } catch (error) {
    complain({ message: ADVICE[error.name] ?? `The webcam cannot be used: ${error.message}` });
    return;
  }
  if (!dialog.open) return release();
  record.disabled = false;
  record.focus();
}

function release() {
  video.srcObject?.getTracks().forEach((track) => track.stop());
  video.srcObject = null;
  cue.textContent = "";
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
  const stream = video.srcObject;
  record.disabled = true;
  $(".problem", dialog).replaceChildren();
  try {
    const blob = await film(stream);
    if (blob) cue.textContent = "…";
    if (blob) await askClip(blob, "Webcam", dialog);
  } catch (error) {
    complain(error);
  }
  // The dialog may have been closed, and be recording anew.
  if (video.srcObject !== stream) return;
  cue.textContent = "";
  record.disabled = false;
  record.focus();
});
dialog.addEventListener("close", release);
