//! Verdicts, and the result files that they are made from.

#[path = "support/recordings.rs"]
mod recordings;

use farm_diagnostics::samples::Samples;
use farm_model::{Pair, Policy, RowVerdict, Threshold};
use rand::{Rng, SeedableRng, rngs::StdRng};

#[test]
fn recorded_processes_get_the_right_verdicts() {
    let rates = recordings::simulate(20);
    assert!(rates.false_alarms == 0.0 && rates.real_found == 1.0, "{rates:?}");
    assert!(rates.same >= 0.95 && rates.planted_found >= 0.95 && rates.pairs_for_same < 10.0, "{rates:?}");
}

#[test]
fn a_change_right_at_the_threshold_alarms_no_more_than_stated_however_long_one_looks() {
    let (policy, mut random) = (Policy { threshold: Threshold::default(), alarm_rate: 0.1 }, StdRng::seed_from_u64(1));
    let mut verdict = || {
        let pairs: Vec<_> =
            (0..200).map(|_| Pair { base: 100.0, head: 102.0 + random.random_range(-9.0..9.0) }).collect();
        policy.verdict(&pairs, 1)
    };
    let alarms = (0..4000).filter(|_| verdict() == RowVerdict::Slower).count();
    assert!((1..=200).contains(&alarms), "{alarms}");
}

#[test]
fn the_interval_holds_the_true_change_95_times_in_100() {
    let (policy, mut random) = (Policy { threshold: Threshold::default(), alarm_rate: 0.01 }, StdRng::seed_from_u64(2));
    let mut holds = |count| {
        let pairs: Vec<_> =
            (0..count).map(|_| Pair { base: 100.0, head: 110.0 + random.random_range(-3.0f64..3.0).powi(3) }).collect();
        let [low, high] = policy.row("row", &pairs, 1).interval.unwrap();
        (low..=high).contains(&0.1)
    };
    assert!((0..4000).filter(|run| holds(6 + run % 30)).count() >= 3800);
}

const NVBENCH: &str = include_str!("data/nvbench/base1.json");

#[test]
fn nvbench_gives_its_median_or_in_older_files_its_mean() {
    let time = |text: &str| Samples::parse(text).unwrap().get("transform_reduce T=I8 Elements=2^16").unwrap();
    assert!((time(NVBENCH) - 7.328).abs() < 1e-3);
    assert!((time(&NVBENCH.replace("gpu/median", "gpu/other")) - 7.192).abs() < 1e-3);
}

#[test]
fn a_benchmark_that_throws_is_a_failure_and_a_skipped_one_is_not() {
    let samples = Samples::parse(include_str!("data/nvbench/states.json")).unwrap();
    assert_eq!(samples.rows().len(), 3);
    assert_eq!(samples.failures[0].title, "throws: Unexpected error: launch failed");
    assert_eq!(samples.skipped, [("skipped".into(), "needs more memory".into())]);
}

/// Written after the columns of cutlass_profiler's report; not a recording.
const PROFILER: &str = "\
Problem,Provider,OperationKind,Operation,Disposition,Status,gemm_kind,m,n,k,A,split_k_slices,Bytes,Flops,Flops/Byte,Runtime,GB/s,GFLOPs
1,CUTLASS,gemm,sgemm,passed,success,universal,1024,512,64,f32:column,1,9,9,1,0.25,9,9
2,CUTLASS,gemm,sgemm,not_verified,success,universal,1024,512,64,f32:column,4,9,9,1,0.5,9,9
3,CUTLASS,gemm,hgemm,incorrect,success,universal,8,8,8,f16:row,1,9,9,1,0.1,9,9
4,CUTLASS,gemm,igemm,not_supported,error_not_supported,universal,8,8,8,s8:row,1,9,9,1,0,,
";

#[test]
fn the_profilers_dispositions_are_told_apart_however_the_file_was_saved() {
    let samples = Samples::parse(PROFILER).unwrap();
    let rows = [("sgemm m=1024 n=512 k=64".into(), 250.0), ("sgemm m=1024 n=512 k=64 split_k_slices=4".into(), 500.0)];
    assert_eq!(samples.rows(), rows);
    assert_eq!((samples.unverified, samples.failures.len(), samples.skipped.len()), (1, 1, 1));
    let saved =
        format!("\u{feff}Nightly run\n\n{}\n\n", PROFILER.replace("Runtime", "RUNTIME").replace("passed", "Passed"));
    assert_eq!(Samples::parse(&saved.replace('\n', "\r\n")).unwrap(), samples);
}
