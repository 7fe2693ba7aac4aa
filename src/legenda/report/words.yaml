# The words by which the report measures errors of gender, count, colour and place. A language model
# wrote these lists. Edit them for your data: `dvc repro` then rebuilds the report and nothing else.
#
# Each entry is a name, then the words or phrases that mean it. Letter case is ignored.

gender:
  male: [homem, homens, menino, meninos, menininho, menininhos, garoto, garotos, garotinho,
    garotinhos, rapaz, rapazes, senhor, senhores, moço, moços, idoso, pai, avô, noivo, marido,
    irmão, filho]
  female: [mulher, mulheres, menina, meninas, menininha, menininhas, garota, garotas, garotinha,
    garotinhas, moça, moças, senhora, senhoras, idosa, idosas, mãe, mães, avó, noiva, esposa, irmã,
    irmãs, filha, filhas]

# A number counts the thing right after it.
count:
  '1': [um, uma]
  '2': [dois, duas]
  '3': [três]
  '4': [quatro]
  '5': [cinco]
  '6': [seis]
  '7': [sete]
  '8': [oito]
  '9': [nove]
  '10': [dez]

# A colour describes the thing before it. Shades that people mix up share a name.
colour:
  black: [preto, preta, pretos, pretas]
  white: [branco, branca, brancos, brancas]
  grey: [cinza, cinzas, cinzento, cinzenta, cinzentos, cinzentas, prateado, prateada]
  brown: [marrom, marrons, castanho, castanha, castanhos, castanhas, bege, caramelo]
  red: [vermelho, vermelha, vermelhos, vermelhas]
  orange: [laranja, laranjas, alaranjado, alaranjada, alaranjados, alaranjadas]
  yellow: [amarelo, amarela, amarelos, amarelas, dourado, dourada]
  green: [verde, verdes]
  blue: [azul, azuis, azul-claro, azul-escuro, azul-marinho]
  purple: [roxo, roxa, roxos, roxas, lilás, violeta]
  pink: [rosa, rosas, cor-de-rosa]

# Opposites, by axis. Each relates to the thing named next, as in "atrás de um carro". Near and
# far are left out: hardly a caption says "longe", so "perto" could never be wrong.
place:
  height:
    above: [sobre, em cima, acima, por cima, no alto, no topo]
    below: [sob, embaixo, debaixo, abaixo, por baixo, em baixo]
  depth:
    in front: [em frente, na frente, à frente, diante]
    behind: [atrás, por trás, detrás]
  side:
    left: [à esquerda, na esquerda, lado esquerdo]
    right: [à direita, na direita, lado direito]
  enclosure:
    inside: [dentro, no interior]
    outside: [fora]

# Things that are counted. "Uma rua" is an article and a street, not a count of streets.
counted:
  homem: [homem, homens, rapaz, rapazes, senhor, senhores]
  mulher: [mulher, mulheres, moça, moças, senhora, senhoras]
  menino: [menino, meninos, garoto, garotos, garotinho, garotinhos, menininho, menininhos]
  menina: [menina, meninas, garota, garotas, garotinha, garotinhas, menininha, menininhas]
  criança: [criança, crianças]
  bebê: [bebê, bebês]
  pessoa: [pessoa, pessoas]
  jogador: [jogador, jogadores, jogadora, jogadoras]
  trabalhador: [trabalhador, trabalhadores, operário, operários]
  ciclista: [ciclista, ciclistas]
  cachorro: [cachorro, cachorros, cão, cães, cachorrinho, cachorrinhos]
  gato: [gato, gatos]
  cavalo: [cavalo, cavalos]
  pássaro: [pássaro, pássaros, ave, aves]

# Further things that go by several names. Any other word stands for itself.
synonyms:
  camisa: [camisa, camisas, camiseta, camisetas, blusa, blusas, regata]
  casaco: [casaco, casacos, jaqueta, jaquetas, moletom]
  calça: [calça, calças]
  bermuda: [bermuda, bermudas, short, shorts, calção]
  roupa: [roupa, roupas, traje, trajes]
  uniforme: [uniforme, uniformes]
  chapéu: [chapéu, chapéus, boné, bonés]
  cabelo: [cabelo, cabelos]
  bola: [bola, bolas, bolinha]
  carro: [carro, carros, automóvel]
  prédio: [prédio, prédios, edifício, edifícios]
  grama: [grama, gramado]

# Words that are never a thing. "De azul" and "uma laranja" colour nothing.
links: [o, a, os, as, um, uma, uns, umas, de, do, da, dos, das, ao, à, aos, às, dum, duma, em, no,
  na, nos, nas, com, seu, sua, seus, suas, alguns, algumas, vestindo, usando, vestido de,
  vestida de, vestidos de, vestidas de]

# Words that may stand between a thing and its number, colour or place.
sizes: [grande, grandes, pequeno, pequena, pequenos, pequenas, enorme, claro, clara, escuro, escura]

# A caption with one of these words gives no count: "um homem e outro".
uncounted: [outro, outra, outros, outras]
