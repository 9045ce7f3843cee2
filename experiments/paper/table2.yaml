extends: paper/style
table:
  title: Table 2
  caption: Mean content and style loss over all pairs of a content and a style image.
  metrics: [content_loss, style_loss]
  transposed: true

x-scored: &scored
  not_run: >-
    it is another method's. Fill it with
    'ballast score OUTPUTS --content FOLDER --style FOLDER --out RUN --name ROW'

methods:
  Input:
    not_run: >-
      it is the contents as they are. Fill it with
      'ballast score CONTENT --content CONTENT --style FOLDER --out RUN --name Input'
    published: {content_loss: 0.00, style_loss: 16.14}
  ours:
    filter: both
    suppression: 1
    scale: 2000
    table: {row: Ours}
    published: {content_loss: 4.70, style_loss: 1.54}

  # The published style losses of these are left out: the paper's text does not tie them to their columns.
  NST:     {<<: *scored, published: {content_loss: 8.39}}
  AdaIN:   {<<: *scored, published: {content_loss: 7.37}}
  WCT:     {<<: *scored, published: {content_loss: 14.60}}
  Linear:  {<<: *scored, published: {content_loss: 5.63}}
  AAMS:    {<<: *scored, published: {content_loss: 8.56}}
  MCCNet:  {<<: *scored, published: {content_loss: 8.18}}
  ReReVST: {<<: *scored, published: {content_loss: 5.55}}
  AdaAttN: {<<: *scored, published: {content_loss: 8.14}}
  IECAST:  {<<: *scored, published: {content_loss: 6.48}}
  CSBNet:  {<<: *scored, published: {content_loss: 6.08}}
  AesPA:   {<<: *scored, published: {content_loss: 7.66}}
