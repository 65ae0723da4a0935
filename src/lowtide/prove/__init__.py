"""The prover. `docs/proofs.md` says what its results mean.

    rule --Trace--> operations --Expansion--> terms -+- smt.py       Bitwuzla or Z3: bits, floats
                                                     +- integers.py  Z3: products and quotients
                                                     +- compiled.py  LLVM: sweeps and tests

A *term* is a graph of `ops.prim` primitives with no poison and no undefined behaviour: an
`Expansion` turns those into conditions, and each liberty of the hardware (`hardware.py`) into an
unknown. So a lemma is written with `prim.*`, never with operations or Python's operators, and any
back end can take it. A `Statement` holds a rule's `given` and `goal`.

A rule is proved by one Bitwuzla query, unless a module in `lemmas/` declares a strategy:

    @strategy("fmul@64/*")
    def product_cut_out(proof: Proof) -> None:
        statement = proof.statement
        product = statement.term("multiply.product")  # A variable of the rule's function.
        free = product.type.parameter()
        proof.show("the product", prim.eq(product, ...), [statement.given], solver="integers")
        proof.show("the rounding", goal, [statement.given, ...], replace={product: free})
        proof.earn("smt", "trusts that ...")

- Steps are `Proof`'s methods: `whole`, `show`, `cases`, `sweep`, `test`, and `run` to measure an
  error. The rule earns the weakest label among them; `earn` lowers it or adds a note. That the
  steps add up to the statement is the strategy's duty, so its docstring argues it.
- For a loop, take `Loop(node)` apart and make a `Statement(proof.trace, cuts)` or an `Expansion`
  whose cuts give unknowns for the loop's states and results. `sweep` and `test` run loops as such.
- A float step that meets an infinity or a NaN gives poison, unless the rule is itself for a
  32-bit float operation or for `--accuracy api`. `Statement(specials=True)` overrides that.
- `compiled.Kernel(unknowns, terms)` runs any terms on NumPy arrays, and `Expansion().term(graph)`
  gives the exact meaning of any graph.

`runner.prove(rule)` proves one rule. `lowtide prove NAME... --record` also updates the labels.
"""
