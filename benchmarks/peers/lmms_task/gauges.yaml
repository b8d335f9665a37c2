task: gauges
dataset_path: csv
dataset_kwargs:
  data_files:
    test: labels.csv
test_split: test
output_type: generate_until
doc_to_visual: !function gauges.visual
doc_to_text: !function gauges.text
doc_to_target: value
process_results: !function gauges.judge
generation_kwargs:
  max_new_tokens: 1024
  temperature: 0
metric_list:
  - metric: accuracy
    aggregation: mean
    higher_is_better: true
