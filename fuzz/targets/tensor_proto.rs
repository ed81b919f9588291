#![no_main]
flexlite_libfuzzer::fuzz!(TENSOR_PROTO);
