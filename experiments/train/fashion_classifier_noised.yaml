# The bundled Fashion-MNIST guide that sees noised images, as ADM's classifiers do.
extends: fashion_classifier_clean.yaml
noised: true
