//! A few seeded cases of every target.
#![cfg(target_os = "linux")]

use std::panic;

use flexlite_fuzz::{Target, targets};

/// There must be no fault. Most seeds must be accepted, and some of what is made from them.
fn check(target: &Target, cases: u64) {
    let seeds = (target.seeds)();
    let seed = |number: u64| &seeds[number as usize * 7919 % seeds.len()];
    let sound = (0..20).filter(|&number| (target.run)(seed(number))).count();
    assert!(sound > 10, "{}: only {sound} of 20 seeds are accepted", target.name);
    let is_accepted = |&number: &u64| {
        let input = target.input(seed(number).clone(), 0, number);
        panic::catch_unwind(|| (target.run)(&input)).unwrap_or_else(|_| {
            let path = format!("{}/{}-{number}", env!("CARGO_TARGET_TMPDIR"), target.name);
            std::fs::write(&path, input).unwrap();
            panic!("`flexlite-fuzz replay {} {path}` repeats this", target.name)
        })
    };
    let accepted = (0..cases).filter(is_accepted).count() as u64;
    assert!(accepted > cases / 50, "{}: only {accepted} of {cases} are accepted", target.name);
}

macro_rules! checks {
    ($($name:ident: $cases:literal,)*) => {
        $(#[test]
        fn $name() {
            check(targets::named(stringify!($name)).unwrap(), $cases);
        })*

        #[test]
        fn every_target_is_checked_and_has_a_program() {
            assert!(targets::ALL.iter().map(|target| target.name).eq([$(stringify!($name)),*]));
            $(assert!(include_str!("../../Cargo.toml").contains(concat!("/", stringify!($name), ".rs")));)*
        }
    };
}

checks! {
    model: 2000,
    flexbuffer: 5000,
    strings: 5000,
    metadata: 2000,
    node_def: 1000,
    tensor_proto: 2000,
    graph_def: 300,
    xspace: 2000,
    op_spec: 2000,
    checkpoint: 200,
    link_server: 100,
    link_host: 100,
    npy: 1000,
    labels: 1000,
    run: 2000,
    graphs: 40,
    variants: 150,
}
