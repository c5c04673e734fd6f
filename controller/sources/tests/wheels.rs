//! Points pip at a folder through the environment, so it is alone in its process.

use farm_model::{Package, Project};
use farm_sources::Sources;
use std::{fs, io::Write, path::Path};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

const HEADER: &str = "inline int answer() { return 42; }";

fn publish(index: &Path) {
    let mut wheel = ZipWriter::new(fs::File::create(index.join("toy-1.0-py3-none-any.whl")).unwrap());
    for (name, content) in [
        ("toy/include/toy.h", HEADER),
        ("toy-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: toy\nVersion: 1.0\n"),
        ("toy-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
    ] {
        wheel.start_file(name, SimpleFileOptions::default().compression_method(CompressionMethod::Stored)).unwrap();
        wheel.write_all(content.as_bytes()).unwrap();
    }
    wheel.finish().unwrap();
}

#[test]
fn a_damaged_wheel_is_fetched_again() {
    let folder = tempfile::tempdir().unwrap();
    publish(folder.path());
    // SAFETY: no other thread reads the environment.
    unsafe {
        std::env::set_var("PIP_NO_INDEX", "1");
        std::env::set_var("PIP_FIND_LINKS", folder.path());
    }
    let layout = [("toy/include".into(), "include".into())].into();
    let package = Package { name: "toy".into(), versions: String::new(), layout, requirements: None };
    let project = Project { packages: vec![package], ..Project::default() };
    let sources = Sources::new(folder.path().join("sources"));
    let header = || {
        let archive = sources.archive(&sources.release(&project, "1.0").unwrap()).unwrap();
        farm_archive::read(&archive, 100).unwrap().remove("include/toy.h").unwrap()
    };
    assert_eq!(header(), HEADER.as_bytes());

    let kept = folder.path().join("sources/wheels/toy-1.0.whl");
    let sound = fs::read(&kept).unwrap();
    let mut altered = sound.clone();
    altered[sound.windows(6).position(|bytes| bytes == b"answer").unwrap()] = b'A';
    for damaged in [&[], &sound[..sound.len() / 2], &altered] {
        fs::write(&kept, damaged).unwrap();
        assert_eq!(header(), HEADER.as_bytes());
        assert_eq!(fs::read(&kept).unwrap(), sound);
    }
}
