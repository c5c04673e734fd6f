//! SQL with a varying number of values, which sqlx's builder cannot write for `Any`.

use crate::{error::Result, store::Store};
use sqlx::{
    Any, Arguments, AssertSqlSafe, Encode, Executor, FromRow, Type,
    any::{AnyArguments, AnyRow},
};

/// Its text is made of literals and placeholders alone.
#[derive(Default)]
pub(crate) struct Statement {
    text: String,
    arguments: AnyArguments,
    stays_prepared: bool,
}

impl Statement {
    pub fn new(text: &'static str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn sql(mut self, text: &'static str) -> Self {
        self.text += text;
        self
    }

    pub fn bind<'a>(mut self, value: impl Encode<'a, Any> + Type<Any>) -> Self {
        self.arguments.add(value).expect("numbers and text always encode");
        self.text += &format!("${}", self.arguments.len());
        self
    }

    /// Binds text that a user looks for. PostgreSQL takes none with a NUL.
    pub fn searched(self, text: &str) -> Self {
        self.bind(text.replace('\0', ""))
    }

    /// Binds the next value of a row.
    pub fn and<'a>(self, value: impl Encode<'a, Any> + Type<Any>) -> Self {
        self.sql(", ").bind(value)
    }

    pub fn each<T>(
        mut self,
        items: impl IntoIterator<Item = T>,
        separator: &'static str,
        mut write: impl FnMut(Self, T) -> Self,
    ) -> Self {
        for (index, item) in items.into_iter().enumerate() {
            self = write(self.sql(if index == 0 { "" } else { separator }), item);
        }
        self
    }

    /// `(a, b), (c, d)`. There must be a row.
    pub fn rows<T>(self, items: impl IntoIterator<Item = T>, mut row: impl FnMut(Self, T) -> Self) -> Self {
        self.each(items, ", ", |statement, item| row(statement.sql("("), item).sql(")"))
    }

    /// `(1, 2, 3)`. There must be a value.
    pub fn list<'a, T: Encode<'a, Any> + Type<Any>>(self, values: impl IntoIterator<Item = T>) -> Self {
        self.sql("(").each(values, ", ", Self::bind).sql(")")
    }

    /// A condition for each of the texts, that `column` has it. The column must be in lower case.
    pub fn containing<S: AsRef<str>>(mut self, column: &'static str, texts: impl IntoIterator<Item = S>) -> Self {
        for text in texts.into_iter().take(SEARCHED_WORDS) {
            let literal = text.as_ref().replace('!', "!!").replace('%', "!%").replace('_', "!_");
            self =
                self.sql(" AND ").sql(column).sql(" LIKE lower(").searched(&format!("%{literal}%")).sql(") ESCAPE '!'");
        }
        self
    }

    /// For a whole statement that runs for every job. PostgreSQL must still plan it anew, as its tables grow.
    pub fn frequent(self, store: &Store) -> Self {
        Self { stays_prepared: !store.is_shared() && self.arguments.len() <= MOST_VALUES_IF_PREPARED, ..self }
    }

    pub async fn fetch<'e, T>(self, db: impl Executor<'e, Database = Any>) -> Result<Vec<T>>
    where
        T: for<'r> FromRow<'r, AnyRow> + Send + Unpin,
    {
        Ok(sqlx::query_as_with(AssertSqlSafe(self.text), self.arguments)
            .persistent(self.stays_prepared)
            .fetch_all(db)
            .await?)
    }

    pub async fn execute<'e>(self, db: impl Executor<'e, Database = Any>) -> Result<()> {
        sqlx::query_with(AssertSqlSafe(self.text), self.arguments).persistent(self.stays_prepared).execute(db).await?;
        Ok(())
    }
}

/// How many rows one statement takes. Both databases limit its values.
pub const BATCH: usize = 500;
/// Longer statements seldom come twice.
const MOST_VALUES_IF_PREPARED: usize = 64;
/// Further words of a search are passed over.
pub(crate) const SEARCHED_WORDS: usize = 12;
