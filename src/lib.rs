//! A TFLite runtime for edge devices.
