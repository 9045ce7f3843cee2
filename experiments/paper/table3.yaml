extends: paper/common
table:
  title: Table 3
  caption: The ablation, on ImageNet at three sizes and on style transfer.
  metrics: [fid, sfid]

# None of these was released.
inputs:
  wikiart:
  content:  # a folder; the paper had 28 images
  style:    # and 62 of these

x-columns:
  - &i256 {denoiser: adm256, guide: classifier256, reference: imagenet256, table.column: ImageNet 256}
  - &i128 {denoiser: adm128, guide: classifier128, reference: imagenet128, table.column: ImageNet 128}
  - &i64 {denoiser: adm64, guide: classifier64, reference: imagenet64, table.column: ImageNet 64}
  - &style
    denoiser: {preset: adm256_uncond, learned_variance: false, weights: $wikiart}
    guide: {preset: style, content: $content, style: $style}
    reference: none
    labels: cyclic
    samples: auto
    tune.samples: 256
    table.column: Style transfer
    table.metrics: [content_loss, style_loss]
    needs: >-
      The WikiArt prior and the paper's images were never released. Make the prior with
      'ballast train train/wikiart256 data=WIKIART', and pass inputs.wikiart=runs/wikiart256/weights.pt
      inputs.content=FOLDER inputs.style=FOLDER

x-rows:
  - &noised_adm_scale {table.row: Classifier guidance at ADM's scale, guidance: noised, tuned: fixed}
  - &raw {table.row: Raw clean-estimation guidance, scale: 1}
  - &first {table.row: Raw + 1st momentum, filter: first, scale: 1}
  - &second {table.row: Raw + 2nd momentum, filter: second, scale: 100}
  - &filter {table.row: Raw + filtering, filter: both, scale: 100}
  - &filter_suppressed {table.row: Raw + filtering and suppression, filter: both, suppression: 1, scale: 200}
  # Controls, since tuning by FID can switch a weak method off.
  - &noised {table.row: "Classifier guidance, tuned", guidance: noised, scale: 1}
  - &raw_adm_scale {table.row: Raw guidance at ADM's scale, tuned: fixed}
  - &unguided {table.row: Unguided, guidance: none, tuned: fixed}

methods:
  noised_adm_scale_256: {<<: [*i256, *noised_adm_scale], scale: 1, published: {fid: 4.59, sfid: 5.25}}
  raw_256: {<<: [*i256, *raw], published: {fid: 4.99, sfid: 5.58}}
  first_256: {<<: [*i256, *first], published: {fid: 4.93, sfid: 5.46}}
  second_256: {<<: [*i256, *second], published: {fid: 4.49, sfid: 5.24}}
  filter_256: {<<: [*i256, *filter], published: {fid: 4.29, sfid: 5.28}}
  filter_suppressed_256: {<<: [*i256, *filter_suppressed], published: {fid: 4.20, sfid: 5.17}}
  noised_256: {<<: [*i256, *noised]}
  raw_adm_scale_256: {<<: [*i256, *raw_adm_scale], scale: 1}
  unguided_256: {<<: [*i256, *unguided]}

  noised_adm_scale_128: {<<: [*i128, *noised_adm_scale], scale: 0.5, published: {fid: 2.97, sfid: 5.09}}
  raw_128: {<<: [*i128, *raw], published: {fid: 3.15, sfid: 5.58}}
  first_128: {<<: [*i128, *first], published: {fid: 3.10, sfid: 5.55}}
  second_128: {<<: [*i128, *second], published: {fid: 2.88, sfid: 5.37}}
  filter_128: {<<: [*i128, *filter], published: {fid: 2.80, sfid: 5.23}}
  filter_suppressed_128: {<<: [*i128, *filter_suppressed], published: {fid: 2.72, sfid: 5.14}}
  noised_128: {<<: [*i128, *noised]}
  raw_adm_scale_128: {<<: [*i128, *raw_adm_scale], scale: 0.5}
  unguided_128: {<<: [*i128, *unguided]}

  noised_adm_scale_64: {<<: [*i64, *noised_adm_scale], scale: 1, published: {fid: 4.14, sfid: 5.73}}
  raw_64: {<<: [*i64, *raw], published: {fid: 7.04, sfid: 12.73}}
  first_64: {<<: [*i64, *first], published: {fid: 4.42, sfid: 8.07}}
  second_64: {<<: [*i64, *second], published: {fid: 1.87, sfid: 4.48}}
  filter_64: {<<: [*i64, *filter], published: {fid: 1.84, sfid: 4.34}}
  filter_suppressed_64: {<<: [*i64, *filter_suppressed], published: {fid: 1.81, sfid: 4.31}}
  noised_64: {<<: [*i64, *noised]}
  raw_adm_scale_64: {<<: [*i64, *raw_adm_scale], scale: 1}
  unguided_64: {<<: [*i64, *unguided]}

  raw_style: {<<: [*style, *raw], published: {content_loss: 5.09, style_loss: 1.58}}
  first_style: {<<: [*style, *first], published: {content_loss: 4.91, style_loss: 1.53}}
  second_style: {<<: [*style, *second], scale: 1000, published: {content_loss: 4.92, style_loss: 1.58}}
  filter_style: {<<: [*style, *filter], scale: 1000, published: {content_loss: 4.73, style_loss: 1.53}}
  filter_suppressed_style: {<<: [*style, *filter_suppressed], scale: 2000, published: {content_loss: 4.70, style_loss: 1.54}}
