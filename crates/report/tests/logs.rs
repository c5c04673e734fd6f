//! Logs of compute-sanitizer 2025.3 on an H100, of `planted.cu` and of two faults in CUB; and what is left of them
//! after damage.

use farm_diagnostics::{compiler, dsl, junit, ptxas, samples::Samples, triage::Triage};
use farm_judge::{judge_files, logs};
use farm_model::{Verdict, symbols};
use farm_report::Report;
use farm_toolchain::sass;
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use std::fs;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../diagnostics/tests/data");

/// Each sample's one finding: title, place and function.
const FAULTS: [(&str, &str); 12] = [
    ("api.memcheck", "cudaErrorInvalidValue from cudaLaunchKernel;;clean"),
    ("assert.memcheck", "Warp assert;;failed_assert"),
    ("cub-raking-before-fix.racecheck", "Race on shared memory;block_reduce_raking.cuh:222;Reduce"),
    ("cub-shuffle-before-fix.initcheck", "Uninitialized read, 8 bytes;thread_load.cuh:292;WaitForValid"),
    ("leak.memcheck", "Leak of device memory, 256 bytes;;main"),
    ("oob-nolines.memcheck", "Out-of-bounds global write, 4 bytes;;write_past_end"),
    ("oob.memcheck", "Out-of-bounds global write, 4 bytes;planted.cu:5;write_past_end"),
    ("race-hazards.racecheck", "Race on shared memory;planted.cu:9;race"),
    ("race.racecheck", "Race on shared memory;planted.cu:9;race"),
    ("sync.synccheck", "Barrier error: invalid arguments;planted.cu:10;bad_mask"),
    ("trap.memcheck", "Trace/breakpoint trap;planted.cu:11;trap"),
    ("uninit.initcheck", "Uninitialized read, 4 bytes;planted.cu:8;read_unwritten"),
];

fn sample(name: &str) -> String {
    fs::read_to_string(format!("{FOLDER}/sanitizer/{name}")).unwrap()
}

fn triage(log: &str) -> Report {
    let mut triage = Triage::default();
    log.split_inclusive('\n').for_each(|line| triage.line(line));
    Report::of_files(judge_files(logs::cells([("log".to_owned(), triage.end())])))
}

#[test]
fn each_fault_is_one_finding_from_text_and_from_xml() {
    for (name, expected) in FAULTS {
        let [text, xml] = ["txt", "xml"].map(|form| {
            let report = triage(&sample(&format!("{name}.{form}")));
            let [found] = &report.findings[..] else { panic!("{name}.{form}: {:#?}", report.findings) };
            let finding = &found.finding;
            assert_eq!([&*finding.title, &finding.place(), symbols::bare_name(&finding.function)].join(";"), expected);
            assert_eq!(report.not_run, []);
            finding.signature.clone()
        });
        assert_eq!(text, xml);
    }
}

#[test]
fn only_a_finished_run_without_errors_is_clean() {
    for name in
        ["clean.memcheck", "clean.racecheck", "cub-raking-after-fix.racecheck", "cub-shuffle-after-fix.initcheck"]
    {
        assert_eq!(triage(&sample(&format!("{name}.txt"))).verdict, Verdict::Clean);
        // It equals the segfault's.
        assert_eq!(triage(&sample(&format!("{name}.xml"))).verdict, Verdict::Incomplete);
    }
    assert_eq!(triage(&sample("segv.memcheck.xml")).verdict, Verdict::Incomplete);
    assert_eq!(triage(&sample("segv.memcheck.txt")).findings[0].finding.title, "Crashed on the host");
    assert_eq!(triage(&sample("no-cuda.memcheck.txt")).findings[0].finding.title, "Ended without using the GPU");
    assert_eq!(triage("========= COMPUTE-SANITIZER\n").verdict, Verdict::Incomplete);
}

#[test]
fn timestamps_colours_quoting_and_line_ends_change_nothing() {
    for name in FAULTS.iter().flat_map(|(name, _)| [format!("{name}.txt"), format!("{name}.xml")]) {
        let clean = sample(&name);
        for (before, after) in [
            ("2026-07-09T10:11:12.1234567Z 12: \x1b[31m", "\x1b[0m\n"),
            ("> ", "\r\n"),
            ("    ", "\n\n"),
            ("\u{a0}", "\r"),
        ] {
            let dressed: String = clean.lines().map(|line| format!("{before}{line}{after}")).collect();
            assert_eq!(triage(&format!("\u{feff}It fails:\n```\n{dressed}```\n")), triage(&clean), "{name} {before}");
        }
    }
}

#[test]
fn a_signature_survives_another_release_and_the_older_layout_of_frames() {
    let log = sample("cub-shuffle-before-fix.initcheck.txt");
    let older = log.replace(":292", ":260").replace("_200800_900_", "_200500_600_700_").replace("Frame: ", "Frame:");
    let older = older.replace("] in ", "]\n=========                in ");
    let [now, then] = [&log, &older].map(|log| triage(log).findings.remove(0).finding);
    assert_eq!((then.line, now.count, then.signature), (260, 3800, now.signature));
}

/// A mutation fuzzer. `FUZZ_ROUNDS` makes it run for longer.
#[test]
fn no_damage_to_its_input_makes_a_reader_panic() {
    let files =
        ["sanitizer", "nvbench"].into_iter().flat_map(|folder| fs::read_dir(format!("{FOLDER}/{folder}")).unwrap());
    let mut corpus: Vec<_> = files.map(|file| fs::read(file.unwrap().path()).unwrap()).collect();
    corpus.extend([
        "a.cu(2): error: no \"cub::_V_300400_SM_90::f<a<b>>\"\nptxas error   : '_ZN3cub16_V_300400_SM_9004scanIiEEvT_' of 168\n",
        "ptxas info    : Compiling entry function '_Z1kv'\nptxas info    : Used 7 registers, 16 bytes smem\n",
        "Operation,Disposition,Status,m,Bytes,Runtime\ng,passed,success,1,2,3.5\n",
        "{\"name\": \"é\", \"us\": [1, 2e3]}\nerror[X]: 'cute.a' op é\nValueError: é\n",
        "<testcase name=\"a\"><skipped/><failure message=\"&lt;\"/></testcase>Function : a\n/*0*/ @P0 LDG R1 ;\n",
    ].iter().flat_map(|seed| vec![seed.as_bytes().to_vec(); 4]));
    let pieces = [
        "é",
        "\n",
        "<",
        ">",
        "(",
        "::",
        "+0x",
        " in ",
        "========= ",
        "99999999999999999999999",
        "</record>",
        ",",
        "_Z",
    ];
    for seed in 0..std::env::var("FUZZ_ROUNDS").map_or(1500, |rounds| rounds.parse().unwrap()) {
        let mut random = StdRng::seed_from_u64(seed);
        let mut bytes = corpus.choose(&mut random).unwrap().clone();
        bytes.truncate(random.random_range(1..6000));
        for _ in 0..random.random_range(1..20) {
            let at = random.random_range(0..=bytes.len());
            let (end, other) = (bytes.len().min(at + random.random_range(0..12)), corpus.choose(&mut random).unwrap());
            let spliced = other.iter().skip(random.random_range(0..other.len())).take(80).copied().collect();
            let inserts =
                [vec![], vec![random.random()], pieces.choose(&mut random).unwrap().as_bytes().to_vec(), spliced];
            bytes.splice(at..end, inserts.choose(&mut random).unwrap().clone());
        }
        let text = String::from_utf8_lossy(&bytes);
        let report = triage(&text);
        assert!(!(report.to_text() + &report.to_markdown()).contains('\x1b'), "seed {seed}");
        assert!(report.verdict != Verdict::Clean || report.findings.is_empty(), "seed {seed}");
        drop((
            compiler::errors(&text),
            dsl::failures_of_script(&text, 1),
            junit::executed(&text),
            ptxas::kernels(&text),
        ));
        drop((
            Samples::parse(&text),
            symbols::instance_name(&text),
            sass::functions(&text).values().map(|f| sass::compare(f, &[])).collect::<Vec<_>>(),
        ));
    }
}
