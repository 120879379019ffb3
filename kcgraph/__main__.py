from kcgraph.cli.main import main

raise SystemExit(main())
