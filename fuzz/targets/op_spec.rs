#![no_main]
flexlite_libfuzzer::fuzz!(OP_SPEC);
