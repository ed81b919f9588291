#![no_main]
flexlite_libfuzzer::fuzz!(LINK_HOST);
