extends: paper/common
table:
  title: Table 1
  caption: >-
    Clean-estimate guidance on ImageNet at 256 pixels. † is ADM's noised classifier told timestep 0,
    and ‡ a classifier trained on clean images.
  metrics: [fid, sfid, precision, recall]

inputs:
  clean_classifier:  # never released

methods:
  dit_raw:
    denoiser: dit256
    scale: 1
    table: {row: DiT + raw clean guidance}
    published: {fid: 3.54, sfid: 5.22, precision: 0.80, recall: 0.56}
  dit_plug_and_play:
    denoiser: dit256
    method: plug_and_play
    table: {row: DiT + Plug-and-Play}
    published: {fid: 182.59, sfid: 279.56, precision: 0.10, recall: 0.08}
  dit_ed_dpm:
    denoiser: dit256
    method: ed_dpm
    table: {row: DiT + ED-DPM}
    published: {fid: 4.41, sfid: 5.41, precision: 0.84, recall: 0.50}
  dit_ours:
    denoiser: dit256
    filter: both
    suppression: 1
    scale: 200
    table: {row: DiT + Ours†}
    published: {fid: 3.46, sfid: 5.31, precision: 0.79, recall: 0.57}
  adm_raw:
    scale: 1
    table: {row: ADM + raw clean guidance}
    published: {fid: 4.99, sfid: 5.58, precision: 0.83, recall: 0.51}
  adm_freedom:
    method: freedom
    table: {row: ADM + FreeDoM}
    published: {fid: 8.66, sfid: 6.84, precision: 0.90, recall: 0.35}
  adm_plug_and_play:
    method: plug_and_play
    table: {row: ADM + Plug-and-Play}
    published: {fid: 117.01, sfid: 34.17, precision: 0.23, recall: 0.20}
  adm_ed_dpm:
    method: ed_dpm
    table: {row: ADM + ED-DPM}
    published: {fid: 5.98, sfid: 5.93, precision: 0.87, recall: 0.42}
  adm_ours:
    filter: both
    suppression: 1
    scale: 200
    table: {row: ADM + Ours†}
    published: {fid: 4.20, sfid: 5.17, precision: 0.82, recall: 0.52}
  adm_ours_clean:
    filter: both
    suppression: 1
    scale: 200
    guide: {weights: $clean_classifier}
    needs: >-
      The classifier was never released. Make one with 'ballast train train/clean_classifier256 data=IMAGENET',
      and pass inputs.clean_classifier=runs/clean_classifier256/weights.pt
    table: {row: ADM + Ours‡}
    published: {fid: 4.21, sfid: 4.94, precision: 0.80, recall: 0.53}

  # Controls, since tuning by FID can switch a weak method off.
  dit_unguided:
    denoiser: dit256
    guidance: none
    tuned: fixed
    table: {row: DiT unguided}
  adm_unguided:
    guidance: none
    tuned: fixed
    table: {row: ADM unguided}
  adm_raw_adm_scale:
    scale: 1
    tuned: fixed
    table: {row: ADM + raw clean guidance at ADM's scale}
  adm_noised_adm_scale:
    guidance: noised
    scale: 1
    tuned: fixed
    table: {row: ADM + noised classifier at ADM's scale}
    published: {fid: 4.59, sfid: 5.25, precision: 0.82, recall: 0.52}
