//! The callbacks for memory, streams, events and timers.

use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use flexlite_device::{Event, Timer};
use flexlite_runtime::{Result, invalid};

use super::abi::{end_of, *};
use super::host::{Status, bytes};
use super::{caught, plugin, report};
use crate::{lock, plugin::Unit, stream::Queue};

type Device = *const SP_Device;
type Place = *mut SP_DeviceMemoryBase;
type Source = *const SP_DeviceMemoryBase;

/// Behind an `SP_Event`. One that has not been recorded has passed.
type Mark = Mutex<Option<Arc<dyn Event>>>;

/// Behind an `SP_Timer`. The host's clock stands in for a device that has none.
#[derive(Default)]
struct Stopwatch {
    running: Option<(Option<Box<dyn Timer>>, Instant)>,
    elapsed: Duration,
}

/// Defines callbacks, with their bodies inside `unsafe`. Those after `report` take a status besides,
/// and their bodies may fail.
macro_rules! callbacks {
    ($(fn $name:ident($($parameter:tt: $type:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        unsafe extern "C" fn $name($($parameter: $type),*) $(-> $result)? {
            // SAFETY: the ABI.
            unsafe { $body }
        }
    )*};
    (report $(fn $name:ident($($parameter:tt: $type:ty),*) $body:block)*) => {$(
        unsafe extern "C" fn $name($($parameter: $type,)* status: *mut TF_Status) {
            // SAFETY: the ABI.
            unsafe { report(status, || $body) }
        }
    )*};
}

pub fn callbacks() -> SP_StreamExecutor {
    macro_rules! table {
        ($($name:ident)*) => {
            SP_StreamExecutor {
                struct_size: end_of!(SP_StreamExecutor, host_callback),
                $($name: Some($name),)*
                ..Default::default()
            }
        };
    }
    table!(
        allocate deallocate host_memory_allocate host_memory_deallocate get_allocator_stats
        device_memory_usage create_stream destroy_stream create_stream_dependency get_stream_status
        create_event destroy_event get_event_status record_event wait_for_event create_timer
        destroy_timer start_timer stop_timer memcpy_dtoh memcpy_htod memcpy_dtod sync_memcpy_dtoh
        sync_memcpy_htod sync_memcpy_dtod block_host_for_event block_host_until_done
        synchronize_all_activity mem_zero memset memset32 host_callback
    )
}

callbacks! {
    fn allocate(device: Device, size: u64, _: i64, memory: Place) {
        let unit = unit(device);
        let address = lock(&plugin().space).allocate(unit.ordinal, size, unit.memory);
        *memory = SP_DeviceMemoryBase {
            struct_size: end_of!(SP_DeviceMemoryBase, payload),
            opaque: ptr::without_provenance_mut(address.unwrap_or(0)),
            size: address.map_or(0, |_| size),
            ..Default::default()
        };
    }

    fn deallocate(_: Device, memory: Place) {
        lock(&plugin().space).free(address(memory));
    }

    fn host_memory_allocate(_: Device, size: u64) -> *mut c_void {
        let mut memory = ptr::null_mut();
        libc::posix_memalign(&mut memory, 64, size.try_into().unwrap_or(usize::MAX));
        memory
    }

    fn host_memory_deallocate(_: Device, memory: *mut c_void) {
        libc::free(memory);
    }

    fn get_allocator_stats(device: Device, stats: *mut SP_AllocatorStats) -> TF_Bool {
        let Ok(Some(own)) = caught(|| Ok(unit(device).driver.describe().allocator)) else { return 0 };
        *stats = SP_AllocatorStats {
            struct_size: end_of!(SP_AllocatorStats, largest_free_block_bytes),
            num_allocs: own.allocations as i64,
            bytes_in_use: own.in_use as i64,
            peak_bytes_in_use: own.peak_in_use as i64,
            largest_alloc_size: own.largest_allocation as i64,
            has_bytes_limit: own.limit.is_some().into(),
            bytes_limit: own.limit.unwrap_or(0) as i64,
            bytes_reserved: own.reserved as i64,
            peak_bytes_reserved: own.peak_reserved as i64,
            has_bytes_reservable_limit: 0,
            bytes_reservable_limit: 0,
            largest_free_block_bytes: own.largest_free as i64,
        };
        1
    }

    fn device_memory_usage(device: Device, free: *mut i64, total: *mut i64) -> TF_Bool {
        let unit = unit(device);
        *total = unit.memory.try_into().unwrap_or(i64::MAX);
        *free = *total - lock(&plugin().space).in_use(unit.ordinal) as i64;
        1
    }

    fn destroy_stream(_: Device, stream: SP_Stream) {
        drop(Arc::from_raw(stream.cast::<Mutex<Queue>>()));
    }

    fn destroy_event(_: Device, event: SP_Event) {
        drop(Box::from_raw(event.cast::<Mark>()));
    }

    fn get_event_status(_: Device, event: SP_Event) -> SE_EventStatus {
        match caught(|| recorded(event).map_or(Ok(true), |event| event.has_passed())) {
            Ok(true) => SE_EVENT_COMPLETE,
            Ok(false) => SE_EVENT_PENDING,
            Err(_) => SE_EVENT_ERROR,
        }
    }

    fn destroy_timer(_: Device, timer: SP_Timer) {
        drop(Box::from_raw(timer.cast::<Stopwatch>()));
    }

    fn host_callback(_: Device, stream: SP_Stream, call: SE_StatusCallbackFn, data: *mut c_void) -> TF_Bool {
        let (Some(call), data) = (call, data.expose_provenance()) else { return 0 };
        let call = move || call(ptr::with_exposed_provenance_mut(data), Status::new().0);
        caught(|| lock(queue(stream)).stream.call_host(Box::new(call))).is_ok().into()
    }
}

callbacks! {
    report

    fn create_stream(device: Device, stream: *mut SP_Stream) {
        *stream = Arc::into_raw(plugin().create_queue(unit(device))?).cast_mut().cast();
        Ok(())
    }

    fn create_stream_dependency(_: Device, dependent: SP_Stream, other: SP_Stream) {
        let event = lock(queue(other)).stream.record_event()?;
        lock(queue(dependent)).stream.wait_for(event.into())
    }

    // A driver reports errors to whoever waits.
    fn get_stream_status(_: Device, _: SP_Stream) {
        Ok(())
    }

    fn create_event(_: Device, event: *mut SP_Event) {
        *event = Box::into_raw(Box::<Mark>::default()).cast();
        Ok(())
    }

    fn record_event(_: Device, stream: SP_Stream, event: SP_Event) {
        let new = lock(queue(stream)).stream.record_event()?;
        *lock(&*event.cast::<Mark>()) = Some(new.into());
        Ok(())
    }

    fn wait_for_event(_: Device, stream: SP_Stream, event: SP_Event) {
        recorded(event).map_or(Ok(()), |event| lock(queue(stream)).stream.wait_for(event))
    }

    fn block_host_for_event(_: Device, event: SP_Event) {
        recorded(event).map_or(Ok(()), |event| event.wait())
    }

    fn block_host_until_done(_: Device, stream: SP_Stream) {
        lock(queue(stream)).stream.synchronize()
    }

    fn synchronize_all_activity(device: Device) {
        unit(device).synchronize()
    }

    fn create_timer(_: Device, timer: *mut SP_Timer) {
        *timer = Box::into_raw(Box::<Stopwatch>::default()).cast();
        Ok(())
    }

    fn start_timer(_: Device, stream: SP_Stream, timer: SP_Timer) {
        let stream = &mut lock(queue(stream)).stream;
        let own = stream.start_timer()?;
        if own.is_none() {
            stream.synchronize()?;
        }
        (*timer.cast::<Stopwatch>()).running = Some((own, Instant::now()));
        Ok(())
    }

    fn stop_timer(_: Device, stream: SP_Stream, timer: SP_Timer) {
        let (stream, timer) = (&mut *lock(queue(stream)).stream, &mut *timer.cast::<Stopwatch>());
        timer.elapsed = match timer.running.take() {
            Some((Some(own), _)) => own.stop(stream)?,
            Some((None, start)) => stream.synchronize().map(|()| start.elapsed())?,
            None => return Err(invalid!("the timer has not been started")),
        };
        Ok(())
    }

    fn memcpy_htod(_: Device, stream: SP_Stream, to: Place, from: *const c_void, size: u64) {
        lock(queue(stream)).upload(address(to), bytes(from, size as usize))
    }

    fn memcpy_dtoh(_: Device, stream: SP_Stream, to: *mut c_void, from: Source, size: u64) {
        download(queue(stream), to, from, size)
    }

    fn memcpy_dtod(_: Device, stream: SP_Stream, to: Place, from: Source, size: u64) {
        plugin().copy(queue(stream), address(to), address(from), size as usize)
    }

    fn sync_memcpy_htod(device: Device, to: Place, from: *const c_void, size: u64) {
        let mut queue = lock(&unit(device).own_queue);
        queue.upload(address(to), bytes(from, size as usize))?;
        queue.stream.synchronize()
    }

    fn sync_memcpy_dtoh(device: Device, to: *mut c_void, from: Source, size: u64) {
        download(&unit(device).own_queue, to, from, size)
    }

    fn sync_memcpy_dtod(device: Device, to: Place, from: Source, size: u64) {
        plugin().copy(&unit(device).own_queue, address(to), address(from), size as usize)
    }

    fn mem_zero(_: Device, stream: SP_Stream, to: Place, size: u64) {
        lock(queue(stream)).fill(address(to), size as usize, [0; 4])
    }

    fn memset(_: Device, stream: SP_Stream, to: Place, pattern: u8, size: u64) {
        lock(queue(stream)).fill(address(to), size as usize, [pattern; 4])
    }

    fn memset32(_: Device, stream: SP_Stream, to: Place, pattern: u32, size: u64) {
        lock(queue(stream)).fill(address(to), size as usize, pattern.to_ne_bytes())
    }
}

pub unsafe extern "C" fn nanoseconds(timer: SP_Timer) -> u64 {
    // SAFETY: the ABI.
    unsafe { (*timer.cast::<Stopwatch>()).elapsed.as_nanos() as u64 }
}

pub unsafe fn queue<'a>(stream: SP_Stream) -> &'a Mutex<Queue> {
    // SAFETY: `create_stream` made it.
    unsafe { &*stream.cast() }
}

unsafe fn unit<'a>(device: Device) -> &'a Unit {
    // SAFETY: `create_device` filled it in.
    unsafe { &*(*device).device_handle.cast() }
}

unsafe fn recorded(event: SP_Event) -> Option<Arc<dyn Event>> {
    // SAFETY: `create_event` made it.
    lock(unsafe { &*event.cast::<Mark>() }).clone()
}

unsafe fn address(memory: Source) -> usize {
    // SAFETY: the ABI.
    unsafe { (*memory).opaque.addr() }
}

/// A driver's copy to the host waits, so this one is done when it returns.
unsafe fn download(queue: &Mutex<Queue>, to: *mut c_void, from: Source, size: u64) -> Result<()> {
    // SAFETY: the ABI. The copy has `size` bytes, and the host has room for them.
    unsafe {
        let copy = lock(queue).download(address(from), size as usize)?;
        ptr::copy_nonoverlapping(copy.bytes().as_ptr(), to.cast(), copy.bytes().len());
    }
    Ok(())
}
