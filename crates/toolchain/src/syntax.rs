//! The syntax of CUDA and C++, without the preprocessor.

use tree_sitter::{Parser, Tree};

/// What cannot be read becomes nodes of errors.
pub fn tree_of(source: &str) -> Tree {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_cuda::LANGUAGE.into()).expect("the grammar fits the library");
    parser.parse(source, None).expect("it has a language and no time limit")
}
