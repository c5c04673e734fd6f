//! Where GitHub is, and who the farm is there. Secrets come from the environment, never from flags.

const PUBLIC_API: &str = "https://api.github.com";

#[derive(Clone, Default)]
pub struct Settings {
    pub api_url: Option<String>,
    pub token: Option<String>,
    pub app_id: Option<String>,
    /// The path of the App's private key, in PEM.
    pub app_key_file: Option<String>,
    pub webhook_secret: Option<String>,
}

impl Settings {
    pub fn from_env() -> Self {
        let var =
            |name| std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        Self {
            api_url: var("GITHUB_API_URL"),
            token: var("GITHUB_TOKEN"),
            app_id: var("GITHUB_APP_ID"),
            app_key_file: var("GITHUB_APP_KEY_FILE"),
            webhook_secret: var("GITHUB_WEBHOOK_SECRET"),
        }
    }

    pub fn is_app(&self) -> bool {
        self.app_id.is_some() || self.app_key_file.is_some()
    }

    pub fn has_credentials(&self) -> bool {
        self.token.is_some() || self.is_app()
    }

    pub(crate) fn api(&self) -> &str {
        self.api_url.as_deref().unwrap_or(PUBLIC_API).trim_end_matches('/')
    }

    /// Where this API's repositories are cloned from, such as `https://github.com/`.
    pub fn server(&self) -> String {
        format!("{}/", self.api().trim_end_matches("/api/v3").replacen("://api.", "://", 1))
    }
}
