# These rows are sampled as Table 1's are, so with the same --out they share its tuning and samples.
extends: paper/common
table:
  title: Table A.5
  caption: The cost of sampling ADM-256. The published times are an A100's.
  metrics: [fid, sfid, seconds_per_sample]

methods:
  cost_raw:
    scale: 1
    table: {row: ADM + raw clean guidance}
    published: {fid: 4.99, sfid: 5.58, seconds_per_sample: 54.16}
  cost_freedom:
    method: freedom
    table: {row: ADM + FreeDoM}
    published: {fid: 8.66, sfid: 6.84, seconds_per_sample: 259.95}
  cost_plug_and_play:
    method: plug_and_play
    table: {row: ADM + Plug-and-Play}
    published: {fid: 117.01, sfid: 34.17, seconds_per_sample: 57.12}
  cost_ed_dpm:
    method: ed_dpm
    table: {row: ADM + ED-DPM}
    published: {fid: 5.98, sfid: 5.93, seconds_per_sample: 54.39}
  cost_ours:
    filter: both
    suppression: 1
    scale: 200
    table: {row: ADM + Ours}
    published: {fid: 4.20, sfid: 5.17, seconds_per_sample: 54.20}
