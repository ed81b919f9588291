//! A Flex delegate for stock LiteRT. `docs/litert.md` describes its use.
//!
//! LiteRT exports no function to its delegates, so this one works through the pointers in a
//! `TfLiteContext` alone.

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod acquire;
mod calls;
#[allow(unsafe_code)]
mod delegate;
mod flow;
mod handles;
#[allow(unsafe_code)]
mod host;
mod lowering;
mod partition;
mod settings;
mod state;
