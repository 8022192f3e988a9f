// Package wire holds the messages of Spark Connect that reel uses.
package wire

// Generating needs protoc, and protoc-gen-go in the version that go.mod names.
//go:generate protoc --go_out=paths=source_relative:. reel_spark.proto
