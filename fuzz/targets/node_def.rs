#![no_main]
flexlite_libfuzzer::fuzz!(NODE_DEF);
