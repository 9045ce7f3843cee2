extends: paper/common
table:
  title: Table 5
  caption: The second moment against a mere rescaling of the gradient, on ImageNet at 256 pixels.
  metrics: [fid, sfid, precision, recall]

methods:
  rescale:
    filter: second
    rescale: true
    scale: 100
    table: {row: ADM + rescale}
    published: {fid: 5.26, sfid: 5.72, precision: 0.86, recall: 0.45}
  second:
    filter: second
    scale: 100
    table: {row: ADM + 2nd momentum}
    published: {fid: 4.49, sfid: 5.24, precision: 0.83, recall: 0.51}
