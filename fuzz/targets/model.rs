#![no_main]
flexlite_libfuzzer::fuzz!(MODEL);
