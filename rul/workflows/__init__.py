"""The use cases. Each is one function from typed options to a result object, and neither prints nor sees Hydra.

| module     | function                                           |
|------------|----------------------------------------------------|
| `train`    | `train_model`                                      |
| `evaluate` | `evaluate_predictor`                               |
| `predict`  | `predict_lives`, `predict_trend`, `predict_signal` |
| `diagnose` | `diagnose_recordings`                              |
| `monitor`  | `monitor_machines`                                 |
| `index`    | `score_index`                                      |
| `compare`  | `compare_runs`                                     |
| `export`   | `export_model`                                     |

Nothing is imported here, so that a use case without torch or Lightning does not wait for them.
"""
