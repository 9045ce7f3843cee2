# The bundled Fashion-MNIST judge, which stands in for Inception.
extends: fashion_classifier_clean.yaml
guide: fashion_judge
