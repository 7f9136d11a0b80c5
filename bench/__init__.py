"""Times Isobit beside its peers. `scripts/bench --help` lists the options."""
