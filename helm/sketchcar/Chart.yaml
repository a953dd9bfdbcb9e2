apiVersion: v2
name: sketchcar
description: Answers heavy PromQL from precomputed state, and forwards the rest to Prometheus
version: 0.1.0
