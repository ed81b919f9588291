//! A server, and a host that breaks the rules.

use core::time::Duration;
use std::{string::String, vec, vec::Vec};

use flexlite_runtime::executor::{Aligned, Role};
use flexlite_runtime::{Call, kernel};

use super::*;
use crate::protocol::{Operand, Step};

const MEMORY: u32 = 1024;
const PLAN: u32 = 512;

/// Adds its input to its output, and takes operands of any length.
fn accumulate(call: &mut Call) -> Result<(), Fault> {
    for (sum, &term) in call.output::<u8>(0).iter_mut().zip(call.input::<u8>(0)) {
        *sum = sum.checked_add(term).ok_or(Fault::at("too much", term.into()))?;
    }
    Ok(())
}

/// Keeps the replies.
impl Transport for Vec<(Header, Vec<u8>)> {
    fn send(&mut self, header: &Header, payload: &[u8]) -> Result<(), Trouble> {
        assert!(payload.len() <= MAX_PAYLOAD);
        self.push((*header, payload.into()));
        Ok(())
    }

    fn receive(&mut self, _: &mut Frame) -> Result<usize, Trouble> {
        Err(Trouble::Closed)
    }

    fn start_timeout(&mut self, _: Duration) {}

    fn queues_frames(&self) -> bool {
        true
    }
}

struct Host<'a> {
    server: Server<'a>,
    last: Header,
}

fn with_host(test: impl FnOnce(Host)) {
    let (kernels, mut memory) = (&[kernel!(accumulate)], Aligned([0; MEMORY as usize]));
    let firmware = Firmware { name: "test", is_emulated: true, cpu: Cpu::REFERENCE, kernels };
    let last =
        Header { protocol: PROTOCOL, session: 5, sequence: u32::MAX - 2, ..Header::zeroed() };
    let mut host = Host { server: Server::new(firmware, &mut memory.0), last };
    host.ask(Kind::Hello, [0; 2], VERSION.as_bytes());
    test(host);
}

impl Host<'_> {
    /// The last reply's kind and payload.
    fn send(&mut self, header: Header, payload: &[u8]) -> Option<(Kind, String)> {
        let mut replies = Vec::new();
        self.server.answer(&header, payload, &mut replies).unwrap();
        let (reply, payload) = replies.pop()?;
        Some((reply.kind().unwrap(), String::from_utf8_lossy(&payload).into()))
    }

    fn ask(&mut self, kind: Kind, arguments: [u32; 2], payload: &[u8]) -> (Kind, String) {
        let sequence = self.last.sequence.wrapping_add(1);
        self.last = Header { kind: kind as u16, sequence, arguments, ..self.last };
        self.send(self.last, payload).unwrap()
    }

    fn run(&mut self, kernel: u16, operands: &[Operand]) -> (Kind, String) {
        let mut plan = self.server.identity.stamp.to_le_bytes().to_vec();
        plan.extend(bytemuck::bytes_of(&Step { kernel, operands: operands.len() as u16 }));
        plan.extend(bytemuck::cast_slice::<_, u8>(operands));
        assert_eq!(self.ask(Kind::Write, [PLAN, 0], &plan).0, Kind::Done);
        self.ask(Kind::Run, [PLAN, 1], &[0; 8])
    }
}

fn input(offset: u32, len: u32) -> Operand {
    Operand { role: Operand::number(Role::Input(0)), base: 0, offset, len }
}

fn output(offset: u32, len: u32) -> Operand {
    Operand { role: Operand::number(Role::Output(0)), ..input(offset, len) }
}

#[test]
fn a_repeated_request_runs_its_plan_once_and_a_stale_one_not_at_all() {
    with_host(|mut host| {
        host.ask(Kind::Write, [0, 0], &[100]);
        let stale = host.last;
        assert_eq!(host.run(0, &[output(8, 1), input(0, 1)]).0, Kind::Done);
        assert_eq!(host.send(host.last, &[0; 8]).unwrap().0, Kind::Done);
        assert_eq!(host.send(stale, &[1]).unwrap().0, Kind::Stranger);
        assert_eq!(host.ask(Kind::Read, [8, 1], &[]), (Kind::Done, "d".into()));
        assert_eq!(host.ask(Kind::Run, [PLAN, 1], &[0; 8]).0, Kind::Done);
        let failed = (Kind::Failed, "too much (100)".into());
        assert_eq!(host.ask(Kind::Run, [PLAN, 1], &[0; 8]), failed);
    });
}

#[test]
fn other_sessions_and_versions_are_turned_away() {
    with_host(|mut host| {
        let read = Header { kind: Kind::Read as u16, ..host.last };
        let skipping = Header { sequence: read.sequence.wrapping_add(2), ..read };
        for header in [Header { session: 6, ..read }, skipping] {
            assert_eq!(host.send(header, &[]).unwrap().0, Kind::Stranger);
        }
        let other = (Kind::Refused, std::format!("its firmware is flexlite {VERSION}"));
        assert_eq!(host.send(Header { protocol: 2, ..read }, &[]).unwrap(), other);
        assert_eq!(host.send(read.reply(Kind::Done, 0), &[]), None);
        assert_eq!(host.ask(Kind::Hello, [0; 2], b"0.0.0"), other);
    });
}

#[test]
fn bad_plans_are_refused() {
    let outside = "an address is outside the memory";
    let rows = [
        (1, vec![], "a step names no kernel"),
        (0, vec![input(0, 1); 20], "a step has too many operands"),
        (0, vec![Operand { role: 99, ..input(0, 1) }], "an operand's role is unknown"),
        (0, vec![Operand { base: 1, ..input(0, 1) }], "an operand names no base"),
        (0, vec![input(MEMORY - 8, 9)], outside),
        (0, vec![output(u32::MAX - 7, 16)], outside),
        (0, vec![input(0, 9), output(8, 1)], "operands overlap"),
        (0, vec![input(8, 1), output(8, 1)], "operands overlap"),
    ];
    with_host(|mut host| {
        for (kernel, operands, rule) in rows {
            assert_eq!(host.run(kernel, &operands), (Kind::Refused, rule.into()));
        }
        let (_, rule) = host.ask(Kind::Run, [0, 1], &[0; 8]);
        assert_eq!(rule, "the plan is for another version, target or kernel table");
        for kind in [Kind::Write, Kind::Read, Kind::Digest, Kind::Run] {
            assert_eq!(host.ask(kind, [MEMORY - 1, 2], &[0; 8]), (Kind::Refused, outside.into()));
        }
    });
}

#[test]
fn random_plans_get_an_answer() {
    let mut random = fastrand::Rng::with_seed(0);
    with_host(|mut host| {
        let mut kinds = Vec::new();
        for _ in 0..20_000 {
            let operands = Vec::from_iter((0..random.usize(..4)).map(|_| Operand {
                role: random.u16(..20),
                base: (random.u8(..) == 0).into(),
                offset: random.u32(..MEMORY + 32),
                len: random.u32(..200) >> random.u8(..9),
            }));
            kinds.push(host.run(0, &operands).0);
            let steps = random.u32(..);
            kinds.push(
                host.ask(
                    Kind::Run,
                    [PLAN, steps],
                    &random.u64(..).to_le_bytes()[..random.usize(..9)],
                )
                .0,
            );
        }
        assert!(kinds.contains(&Kind::Done) && kinds.contains(&Kind::Refused));
    });
}
