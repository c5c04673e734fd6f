use crate::{
    process::{Process, free_port, wait_until},
    tools::tool,
};
use std::{
    fs,
    io::Write,
    path::PathBuf,
    process::{Command, Stdio},
};
use tempfile::TempDir;

/// An API server, its controllers and a scheduler. Nodes are only objects, and nothing starts their pods.
pub struct Kubernetes {
    parts: Vec<Process>,
    folder: TempDir,
    url: String,
}

impl Kubernetes {
    pub fn start() -> Self {
        let (folder, [client, peer, port]) =
            (TempDir::new().expect("there is a place for it"), [(); 3].map(|()| free_port()));
        let mut cluster = Self { parts: Vec::new(), folder, url: format!("https://127.0.0.1:{port}") };
        cluster.run("openssl", &["genrsa", "-out", "sa.key", "2048"], "").expect("openssl makes a key");
        let token = format!("{:x}", std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), port));
        fs::write(cluster.folder.path().join("tokens.csv"), format!("{token},admin,admin,system:masters\n"))
            .expect("it is new");
        cluster.kubeconfig("admin", &token);
        let (etcd, url) = (format!("http://127.0.0.1:{client}"), cluster.url.clone());
        cluster.add(
            "etcd",
            &format!(
                "--listen-client-urls={etcd} --advertise-client-urls={etcd} --listen-peer-urls=http://127.0.0.1:{peer}"
            ),
        );
        cluster.add(
            "kube-apiserver",
            &format!(
                "--etcd-servers={etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port} \
                 --endpoint-reconciler-type=none --cert-dir=certs --token-auth-file=tokens.csv --authorization-mode=RBAC \
                 --service-account-issuer={url} --service-account-key-file=sa.key --service-account-signing-key-file=sa.key \
                 --service-cluster-ip-range=127.1.0.0/24 --enable-admission-plugins=OwnerReferencesPermissionEnforcement"
            ),
        );
        wait_until(|| cluster.run("kubectl", &["get", "--raw=/readyz"], "").is_ok(), || cluster.parts[1].log());
        let alone = "--kubeconfig=admin --secure-port=0 --leader-elect=false";
        let keys = "--service-account-private-key-file=sa.key --root-ca-file=certs/apiserver.crt";
        cluster.add("kube-controller-manager", &format!("{alone} {keys} --controllers=*,-node-lifecycle-controller"));
        cluster.add("kube-scheduler", alone);
        cluster
    }

    fn add(&mut self, name: &str, flags: &str) {
        let mut command = Command::new(tool(name));
        let log = self.folder.path().join(format!("{name}.log"));
        self.parts.push(Process::start(command.args(flags.split_whitespace()).current_dir(&self.folder), log));
    }

    /// Writes one for the namespace `farm`.
    pub fn kubeconfig(&self, name: &str, token: &str) -> PathBuf {
        let (path, url) = (self.folder.path().join(name), &self.url);
        let config = format!(
            "apiVersion: v1\nkind: Config\ncurrent-context: test\n\
             clusters: [{{name: test, cluster: {{server: '{url}', certificate-authority: certs/apiserver.crt}}}}]\n\
             users: [{{name: test, user: {{token: '{token}'}}}}]\n\
             contexts: [{{name: test, context: {{cluster: test, user: test, namespace: farm}}}}]\n"
        );
        fs::write(&path, config).expect("the folder is there");
        path
    }

    /// Runs kubectl or helm as the administrator. Returns its output, or its complaint.
    pub fn run(&self, program: &str, args: &[&str], input: &str) -> Result<String, String> {
        let mut command = Command::new(tool(program));
        command.args(args).current_dir(&self.folder).env("KUBECONFIG", "admin").env("HOME", self.folder.path());
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().expect("it starts");
        // The write fails only if the program ends early, and then its status tells.
        child.stdin.take().expect("it is piped").write_all(input.as_bytes()).ok();
        let output = child.wait_with_output().expect("it is a child");
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    #[track_caller]
    pub fn kubectl(&self, line: &str) -> String {
        self.run("kubectl", &Vec::from_iter(line.split_whitespace()), "").expect(line)
    }
}
