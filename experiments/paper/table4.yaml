extends: paper/common
table:
  title: Table 4
  caption: Sample quality on ImageNet at 128 and 64 pixels.
  metrics: [fid, sfid, precision, recall]

x-columns:
  - &i128 {denoiser: adm128, guide: classifier128, reference: imagenet128, table.column: ImageNet 128}
  - &i64 {denoiser: adm64, guide: classifier64, reference: imagenet64, table.column: ImageNet 64}

x-rows:
  - &quoted
    not_run: it is another paper's model. Fill it with 'ballast score SAMPLES --reference REFERENCE --protocol adm --out RUN --name ROW'
  - &unguided {table.row: ADM, guidance: none, tuned: fixed}
  - &noised {table.row: ADM + noised classifier, guidance: noised, tuned: fixed}
  - &plug_and_play {table.row: ADM + Plug-and-Play, method: plug_and_play}
  - &ours {table.row: Ours, filter: both, suppression: 1, scale: 200}

# No name is also one of Table 3's, so that the two can share a folder.
methods:
  biggan_128:
    {<<: [*i128, *quoted], table.row: BigGAN-deep, published: {fid: 6.02, sfid: 7.18, precision: 0.86, recall: 0.35}}
  biggan_64:
    {<<: [*i64, *quoted], table.row: BigGAN-deep, published: {fid: 4.06, sfid: 3.96, precision: 0.79, recall: 0.48}}
  logan_128: {<<: [*i128, *quoted], table.row: LOGAN, published: {fid: 3.36}}
  iddpm_64: {<<: [*i64, *quoted], table.row: IDDPM, published: {fid: 2.92, sfid: 3.79, precision: 0.74, recall: 0.62}}

  adm128_unguided: {<<: [*i128, *unguided], published: {fid: 5.91, sfid: 5.09, precision: 0.70, recall: 0.65}}
  # The paper prints this recall as 0.49. ADM's own table has 0.59 beside the same FID and precision.
  adm128_noised_adm_scale:
    {<<: [*i128, *noised], scale: 0.5, published: {fid: 2.97, sfid: 5.09, precision: 0.78, recall: 0.59}}
  adm128_plug_and_play: {<<: [*i128, *plug_and_play], published: {fid: 99.45, sfid: 65.38, precision: 0.21, recall: 0.26}}
  adm128_ours: {<<: [*i128, *ours], published: {fid: 2.72, sfid: 5.14, precision: 0.80, recall: 0.58}}

  adm64_unguided: {<<: [*i64, *unguided], published: {fid: 2.07, sfid: 4.29, precision: 0.74, recall: 0.63}}
  adm64_noised_adm_scale: {<<: [*i64, *noised], scale: 1, published: {fid: 4.14, sfid: 5.73, precision: 0.84, recall: 0.54}}
  adm64_plug_and_play: {<<: [*i64, *plug_and_play], published: {fid: 98.25, sfid: 43.94, precision: 0.26, recall: 0.33}}
  adm64_ours: {<<: [*i64, *ours], published: {fid: 1.81, sfid: 4.31, precision: 0.77, recall: 0.60}}
