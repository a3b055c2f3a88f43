// Package table trains and runs models whose inputs are named columns of numbers,
// text and times. It does what the rprop command does, with the same results.
//
// [TrainFile] and [Train] learn a [Model], from a file or from [Records] in memory,
// and [Load] reads a saved one. A model predicts
//
//   - a decoded JSON object, with [Model.Predict];
//   - a struct, with a [Predictor], which allocates nothing;
//   - a file of any length, with [Model.WritePredictions].
//
// [Model.Evaluate] and [Model.Importance] measure it on rows with known targets.
//
// A table that is trained on often can be read once, and packed with [Examples.Save].
//
// Parquet files, workbooks and JSON Lines are read if their formats are listed in
// [dataset.Source], so that a program which needs none of them does not link them.
package table
