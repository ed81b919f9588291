//! The entry point alone, over a delegate that is a flag, so that it builds in a moment for any target.

#[path = "../../src/acquire.rs"]
mod acquire;

mod delegate {
    use std::ffi::c_void;

    pub fn from_environment() -> *mut c_void {
        Box::into_raw(Box::new(true)).cast()
    }

    pub unsafe extern "C" fn tflite_plugin_destroy_delegate(delegate: *mut c_void) {
        // SAFETY: it is the flag, which is never freed.
        unsafe { delegate.cast::<bool>().write(false) }
    }
}
