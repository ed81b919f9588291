#![no_main]
flexlite_libfuzzer::fuzz!(GRAPH_DEF);
