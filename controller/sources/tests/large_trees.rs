//! Counts allocations, so it is alone in its process.

mod support;

use farm_model::source::Tier;
use std::{
    alloc::{GlobalAlloc, Layout, System},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};
use support::Scratch;

const FILE_BYTES: usize = 32 << 20;

static LARGEST_ALLOCATION: AtomicUsize = AtomicUsize::new(0);

struct Watched;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST_ALLOCATION.fetch_max(layout.size(), Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[test]
fn a_large_file_is_packed_and_unpacked_without_being_held_whole() {
    let scratch = Scratch::new();
    let commit = scratch.commit("own", vec![b'x'; FILE_BYTES]);
    let mirror = scratch.sources.open(scratch.url("own")).unwrap();
    let source = mirror.source(&commit, &["include".into()], Tier::MERGED).unwrap();

    LARGEST_ALLOCATION.store(0, Relaxed);
    farm_archive::unpack(&scratch.sources.archive(&source).unwrap(), &scratch.path("tree")).unwrap();
    let largest = LARGEST_ALLOCATION.load(Relaxed);
    assert!(largest < FILE_BYTES / 8, "{largest} bytes were held at once");
    assert_eq!(scratch.path("tree/include/toy.h").metadata().unwrap().len(), FILE_BYTES as u64);
}
