//! Feeds audio frame by frame to a model that keeps state: `cargo run --example stream_audio`.

use std::f32::consts::TAU;

use flexlite::{Interpreter, Model, Options, Result};

/// It keeps a running mean of the power of three tones. `tests/models/make_examples.py` writes it.
const MODEL: &[u8] = include_bytes!("../tests/models/tone_meter.tflite");
const TONES: [u32; 3] = [400, 800, 1600];
const SAMPLES_PER_MS: usize = 16;

/// The millisecond at which each tone is first heard, and its pitch.
fn listen(interpreter: &mut Interpreter, audio: &[i16]) -> Result<Vec<(usize, u32)>> {
    // State lasts from one invoke to the next, so a new recording starts by clearing it.
    interpreter.reset_state();
    let (len, mut heard) = (interpreter.input(0)?.count(), Vec::new());
    for (number, frame) in audio.chunks_exact(len).enumerate() {
        interpreter.write_input(0, frame)?;
        interpreter.invoke()?;
        for (&power, tone) in interpreter.output(0)?.as_slice::<f32>()?.iter().zip(TONES) {
            if power > 0.125 && heard.iter().all(|&(_, earlier)| earlier != tone) {
                heard.push(((number + 1) * len / SAMPLES_PER_MS, tone));
            }
        }
    }
    Ok(heard)
}

/// A beep of 10 ms, which is too short to count, and two notes of 200 ms.
fn melody() -> Vec<i16> {
    let note = |(pitch, ms): (f32, usize)| {
        let step = TAU * pitch / (1000 * SAMPLES_PER_MS) as f32;
        (0..ms * SAMPLES_PER_MS).map(move |time| (16384.0 * (step * time as f32).sin()) as i16)
    };
    [(400.0, 10), (1600.0, 200), (800.0, 200)].into_iter().flat_map(note).collect()
}

fn start() -> Result<Interpreter> {
    // Frames this small gain nothing from more threads.
    Interpreter::new(&Model::from_bytes(MODEL, &Options::default().threads(1))?)
}

fn main() -> Result<()> {
    for (ms, pitch) in listen(&mut start()?, &melody())? {
        println!("{pitch} Hz after {ms} ms");
    }
    Ok(())
}

#[test]
fn a_tone_is_heard_in_its_third_frame_in_each_recording() {
    let interpreter = &mut start().unwrap();
    for _ in 0..2 {
        assert_eq!(listen(interpreter, &melody()).unwrap(), [(40, 1600), (240, 800)]);
    }
}
