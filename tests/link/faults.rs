//! A bad line, a reset or a lying board gives a retry or an error.

use std::time::Duration;

use flexlite::link::protocol::{Header, Identity, Kind, padded};
use flexlite::{ErrorKind, eager::Context};

use crate::board::{Board, KERNELS};
use crate::{assert_same, invoke, load, on_cpu};

const MODEL: &str = "small_int8_cnn";

#[test]
fn no_fault_gives_a_wrong_result_or_outlasts_itself() {
    let expected = [0, 1, 2].map(|seed| invoke(&mut on_cpu(MODEL), seed).unwrap());
    let (mut retries, mut sessions, mut errors) = (0, 0, 0);
    for seed in 0..24 {
        let board = Board::with(&KERNELS, 128 << 10);
        let rates = [(0.01, 0.0), (0.03, 0.04), (0.0, 0.1), (0.2, 0.0)];
        let (damage, resets) = rates[seed as usize % rates.len()];
        board.state().random.seed(seed);
        let mut interpreter = load(MODEL, &board.options()).unwrap();
        board.state().damage = damage;
        board.state().resets = resets;
        for (input, expected) in expected.iter().enumerate() {
            match invoke(&mut interpreter, input as u64) {
                Ok(outputs) => assert_same(&outputs, expected),
                Err(error) => {
                    assert!(
                        error.kind() == ErrorKind::Io && damage + resets > 0.01,
                        "{seed}: {error}"
                    );
                    errors += 1;
                }
            }
        }
        board.state().damage = 0.0;
        board.state().resets = 0.0;
        assert_same(&invoke(&mut interpreter, 0).unwrap(), &expected[0]);
        retries += board.platform.counters().retries;
        sessions += board.platform.counters().sessions - 1;
    }
    assert!(retries > 100 && sessions > 10 && errors > 0, "{retries} {sessions} {errors}");
}

#[test]
fn a_reset_between_invokes_costs_only_the_weights() {
    let board = Board::new();
    let mut interpreter = load(MODEL, &board.options()).unwrap();
    let expected = invoke(&mut interpreter, 0).unwrap();
    let once = board.platform.counters().written;
    board.state().reset();
    assert_same(&invoke(&mut interpreter, 0).unwrap(), &expected);
    assert_eq!(board.platform.counters().written, 2 * once);

    board.state().kernels = &KERNELS[1..];
    board.state().reset();
    let message = invoke(&mut interpreter, 0).unwrap_err().to_string();
    assert!(message.ends_with("has other firmware than when it was opened"), "{message}");
}

#[test]
fn a_result_that_a_reset_took_is_an_error() {
    let board = Board::new();
    let mut context = Context::new(&board.options()).unwrap();
    let x = context.tensor(&[4], &[3f32; 4]).unwrap();
    let squares = context.call("Mul", &[&x, &x], &[]).unwrap();
    board.state().reset();
    let lost = "a result was lost when the link was reset";
    assert_eq!(context.read(&squares).unwrap_err().to_string(), lost);
    assert!(context.call("Mul", &[&x, &squares], &[]).unwrap_err().to_string().ends_with(lost));
}

#[test]
fn a_pulled_cable_is_an_error_until_it_is_back() {
    let board = Board::new();
    let mut interpreter = load(MODEL, &board.options()).unwrap();
    let expected = invoke(&mut interpreter, 0).unwrap();
    for (is_cut, cause) in [(true, "has not answered for 10s"), (false, "is closed")] {
        board.state().is_cut = is_cut;
        board.state().is_unplugged = !is_cut;
        let message = invoke(&mut interpreter, 0).unwrap_err().to_string();
        assert!(message.ends_with(cause), "{message}");
        board.state().is_cut = false;
        board.state().is_unplugged = false;
        assert_same(&invoke(&mut interpreter, 0).unwrap(), &expected);
        assert_eq!(board.state().waited, Duration::from_secs(10));
    }
}

fn error_with(tamper: impl FnMut(&mut Header, &mut Vec<u8>) + Send + 'static) -> String {
    let board = Board::with(&KERNELS, 128 << 10);
    board.state().tamper = Some(Box::new(tamper));
    load(MODEL, &board.options()).and_then(|mut it| invoke(&mut it, 0)).unwrap_err().to_string()
}

#[test]
fn a_bad_handshake_is_named() {
    type Change = fn(&mut Identity);
    let rows: [(Change, &str); 4] = [
        (|it| it.version = padded("9.9\n"), "its firmware is flexlite 9.9?, not"),
        (|it| it.target = padded("z80"), "the device's target \"z80\" is unknown"),
        (|it| it.kernels = u32::MAX, "the device claims too many kernels"),
        (|it| it.kernels += 1, "the device's kernel table is malformed"),
    ];
    for (change, cause) in rows {
        let mut is_first = true;
        let message = error_with(move |_, payload| {
            if std::mem::take(&mut is_first) {
                let mut identity = bytemuck::pod_read_unaligned(payload);
                change(&mut identity);
                *payload = bytemuck::bytes_of(&identity).into();
            }
        });
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn bad_replies_are_named() {
    fn fail(header: &mut Header, payload: &mut Vec<u8>, step: u32) {
        if header.kind() == Some(Kind::Progress) {
            (*header, *payload) = (header.reply(Kind::Failed, step), b"oh \x1b[2J".into());
        }
    }
    type Tamper = fn(&mut Header, &mut Vec<u8>);
    let rows: [(Tamper, &str); 9] = [
        (|header, _| header.protocol = 2, "the device speaks protocol 2"),
        (|_, payload| payload.push(0), "the device's handshake is malformed"),
        (|header, _| header.sequence ^= 1, "has not answered for 10s"),
        (|header, _| *header = header.reply(Kind::Progress, 1), "has not answered for 10s"),
        (|header, _| header.kind = Kind::Garbled as u16, "frames were damaged 24 times in a row"),
        (|header, _| header.kind = Kind::Stranger as u16, "the device keeps being reset"),
        (|_, payload| _ = (payload.len() == 10).then(|| payload.pop()), "gave 9 bytes for 10"),
        (|header, payload| fail(header, payload, 0), "node 0 (CONV_2D): oh ?[2J"),
        (|header, payload| fail(header, payload, u32::MAX), "BOARD:0: oh ?[2J"),
    ];
    for (tamper, cause) in rows {
        let message = error_with(tamper);
        assert!(message.ends_with(cause), "{message}");
    }
}

/// A board that lies with good checksums can give wrong values, but no panic and no hang.
#[test]
fn random_replies_do_not_upset_the_host() {
    let mut errors = 0;
    for seed in 0..60 {
        let (board, mut random) =
            (Board::with(&KERNELS, 128 << 10), fastrand::Rng::with_seed(seed));
        board.state().tamper = Some(Box::new(move |header, payload| match random.u8(..24) {
            0 => header.kind = random.u16(0x80..0x88),
            1 => header.arguments[0] = random.u32(..) >> random.u8(..32),
            2 => payload.resize(random.usize(..300), 1),
            3..6 if payload.len() > 10 => {
                *payload.iter_mut().nth_back(random.usize(4..11)).unwrap() = random.u8(..)
            }
            _ => {}
        }));
        errors +=
            load(MODEL, &board.options()).and_then(|mut it| invoke(&mut it, 0)).is_err() as u32;
    }
    assert!(errors > 10, "{errors}");
}
