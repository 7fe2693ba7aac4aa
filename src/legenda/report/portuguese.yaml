# The report's text in Brazilian Portuguese, by its English. A language model wrote the translation.
# A long English text follows a "?", and its translation the ":".

A reference, against the others: Uma referência contra as demais
above: acima
"All {n} systems, best first": "Todos os {n} sistemas, do melhor ao pior"
Always the commonest value: Sempre o valor mais comum
As in the split: Como na partição
Attention: Atenção
Base rates: Taxas de base
behind: atrás
below: abaixo
Best epoch: Melhor época
Bias: Viés
Billion parameters: Bilhões de parâmetros
black: preto
blue: azul
brown: marrom
", by the paper protocol": ", pelo protocolo do artigo"
Caption: Legenda
Caption health: Diagnóstico das legendas
Caption length: Comprimento das legendas
Captions: Legendas
Captions cut short in training: Legendas truncadas no treino
Captions that contradict the references: Legendas que contradizem as referências
Cases: Casos
colour: cor
Colour marks the decoder.: A cor indica o decodificador.
Commonest agreed values: Valores mais comuns
consensus: consenso
Copied from training: Copiadas do treino
costs: custa
count: quantidade
Cut short %: Truncadas %
Data: Dados
Data checks: Validação dos dados
Decoder: Decodificador
Direction: Direção
Distinct captions: Legendas distintas
Distinct words: Palavras distintas
Distinct words in no reference: Palavras distintas fora das referências
"Each of {n} models": "Cada um dos {n} modelos"
Each system’s own source: A fonte de cada sistema
empty: vazia
Empty: Vazias
Ending in a dangling word: Terminadas em palavra solta
epoch: época
Examples: Exemplos
"falls from {before} to {after}": "cai de {before} para {after}"
female: feminino
First system: Primeiro sistema
gains: rende
"Gaps to the best {metric}": "Diferenças para o melhor {metric}"
gender: gênero
Gender errors by direction: Erros de gênero por direção
Gender, count, colour and place: Gênero, quantidade, cor e posição
green: verde
grey: cinza
high: superior
High CLIP-Score, low reference scores: CLIP-Score alto, métricas de referência baixas
human (one reference fewer): humano (uma referência a menos)
Image captioning in Brazilian Portuguese: Descrição de imagens em português do Brasil
Images: Imagens
In brackets, the 95% bootstrap interval.: Entre colchetes, o intervalo de 95% por bootstrap.
in front: à frente
inside: dentro
"Its {metric} is {score}.": "Seu {metric} é {score}."
Kind: Tipo
Label: Rótulo
left: à esquerda
Length in the paper: Comprimento no artigo
Lengths are in words, without punctuation.: Os comprimentos são em palavras, sem a pontuação.
Limits of the method: Limites do método
Log odds ratio (z-score): Log da razão de chances (escore z)
low: inferior
Low CLIP-Score, high reference scores: CLIP-Score baixo, métricas de referência altas
male: masculino
mark: marca
Mean: Média
"Mean and standard deviation over {metrics}": "Média e desvio padrão de {metrics}"
Mean length: Comprimento médio
Metric: Métrica
"{metric} by encoder and decoder": "{metric} por codificador e decodificador"
"{metric}: higher is better.": "{metric}: maior é melhor."
Minus the best: Menos o melhor
"minus {same}": "menos {same}"
Models trained on several sources: Modelos treinados em várias fontes
"{most} and {last}": "{most} e {last}"
ms an image: ms por imagem
native: nativas
native captions (written in Portuguese): legendas nativas (escritas em português)
nearest: vizinho
New words a caption: Palavras novas por legenda
Next: Próxima
No image matches: Nenhuma imagem encontrada
", not significantly different": ", sem diferença significativa"
"On {source} references, {system} is {title}.": "Nas referências {source}, {system} é {title}."
orange: laranja
Order: Ordem
Origin: Origem
other system: sistema externo
outside: fora
Pairing: Treino e teste
parameters (millions): parâmetros (milhões)
Parameters (millions): Parâmetros (milhões)
pink: rosa
place: posição
points: pontos
Previous: Anterior
published: publicado
purple: roxo
Quality against size and speed: Qualidade em função do tamanho e da velocidade
rank: posição
red: vermelho
References: Referências
"References: {source}": "Referências: {source}"
Repeating a phrase: Com expressão repetida
right: à direita
"rises from {before} to {after}": "sobe de {before} para {after}"
scored by the paper protocol: avaliado pelo protocolo do artigo
Scores: Pontuações
Scores over seeds: Pontuações entre sementes
SD: DP
sd: dp
Second system: Segundo sistema
seconds an image: segundos por imagem
Share of captions (%): Parcela das legendas (%)
Side by side: Lado a lado
Signature: Assinatura
", significantly above it": ", significativamente acima dele"
", significantly below it": ", significativamente abaixo dele"
simple baseline: método simples
Size and speed: Tamanho e velocidade
Source: Fonte
"{sources}, as {style}": "{sources}, como {style}"
"{source} (mean {mean})": "{source} (média {mean})"
"{source} captions": "legendas {source}"
Split: Partição
"stays at {score}": "fica em {score}"
Summary: Resumo
System: Sistema
"{system} under {n}": "{system} em {n}"
Table 2. The caption sources: Tabela 2. As fontes de legendas
Table 3. Same-source scores: Tabela 3. Pontuações na mesma fonte
Table 4. Cross-source scores: Tabela 4. Pontuações entre fontes
Table 5. Zero-shot models and outside predictions: Tabela 5. Modelos zero-shot e predições externas
test: teste
"tested on {source}": "testado em {source}"
The caption sources: As fontes de legendas
The captions themselves: As legendas geradas
The drop: A queda
The drop from training on another source: A queda ao treinar em outra fonte
The drop in numbers: A queda em números
The drop over seeds: A queda entre sementes
The drop, metric by metric: A queda, métrica a métrica
The first leads most: Maior vantagem do primeiro
The first scores highest: Maior pontuação do primeiro
The first scores lowest: Menor pontuação do primeiro
"The gain is significant for {gains}.": "O ganho é significativo para {gains}."
"The loss is significant for {losses} of {n}.": "A perda é significativa para {losses} de {n}."
"the mean of {n} metrics": "a média de {n} métricas"
the only trained model: o único modelo treinado
The paper protocol: O protocolo do artigo
The second leads most: Maior vantagem do segundo
the top-scoring system: o sistema de maior pontuação
the top-scoring trained model: o modelo treinado de maior pontuação
The words most typical of each source: As palavras mais típicas de cada fonte
Their scores differ most: Pontuações mais diferentes
Their words differ most: Palavras mais diferentes
This section needs JavaScript.: Esta seção precisa de JavaScript.
this study: este estudo
Token limit: Limite de tokens
total: total
train: treino
"trained on {source}": "treinado em {source}"
Training (s): Treino (s)
Training and cost: Treino e custo
Training curves: Curvas de treino
training loss: perda de treino
translated: traduzidas
translated captions (first written in English): legendas traduzidas (escritas primeiro em inglês)
val: validação
validation CIDEr-D: CIDEr-D de validação
validation loss: perda de validação
Vocabulary: Vocabulário
Where the metrics disagree: Onde as métricas discordam
white: branco
Whole words, or a beginning such as cachorr*: Palavras inteiras, ou um início como cachorr*
Words a caption: Palavras por legenda
Words in a caption: Palavras por legenda
yellow: amarelo
zero-shot model: modelo zero-shot
? A bar is the mean of the models, and each mark is one of them.
: A barra é a média dos modelos, e cada traço é um deles.
? "A caption that says “pessoa” is never wrong and never judged, so read each rate with its n.
  Systems are judged on different images."
: "Uma legenda que diz “pessoa” nunca erra e nunca é julgada, então leia cada taxa com o seu n. Os
  sistemas são julgados em imagens diferentes."
? "A dangling word is an article, preposition or conjunction: the sign of a cut-off caption. Empty
  captions score 0. A VLM's refusals and, by default, cut-off answers are empty."
: "Uma palavra solta é um artigo, uma preposição ou uma conjunção: sinal de legenda truncada.
  Legendas vazias pontuam 0. As recusas de um VLM e, por padrão, as suas respostas truncadas ficam
  vazias."
? "A reference scored against the others gets {score}."
: "Uma referência avaliada com as demais obtém {score}."
? "A tile is blue where that word got more attention than the caption's words do on average.
  Each tile is scaled to its own peak, so the shades do not compare between tiles."
: "Cada quadro fica azul onde a palavra recebeu mais atenção do que a média das palavras da
  legenda. Cada um é escalado pelo próprio pico, então os tons não se comparam entre quadros."
? "“A → B” is a system trained on the captions of source A and scored against those of source B.
  Tables are numbered as in the paper."
: "“A → B” é um sistema treinado com as legendas da fonte A e avaliado com as da fonte B. As
  tabelas são numeradas como no artigo."
? "Across {n} models the change runs from {worst} to {least}."
: "Entre {n} modelos, a variação vai de {worst} a {least}."
? "Among the n judged images whose references agree on that gender, the percentage of captions
  that name only another. Unequal rates show which way a system leans."
: "Entre as n imagens julgadas cujas referências concordam nesse gênero, a porcentagem de legendas
  que citam apenas outro. Taxas desiguais mostram para que lado o sistema tende."
? "As in the paper's section 5.2. A new word is in none of that image's references, so the lexical
  metrics count it as an error even when it is true of the image."
: "Como na seção 5.2 do artigo. Uma palavra nova não aparece em nenhuma referência daquela imagem,
  então as métricas lexicais a contam como erro mesmo quando ela descreve bem a imagem."
? "As in the paper’s Figures 4 to 7. For the best model of each source, these are the images whose
  percentile on CLIP-Score lies farthest above, and below, their mean percentile on the other
  metrics."
: "Como nas Figuras 4 a 7 do artigo. Para o melhor modelo de cada fonte, estas são as imagens cujo
  percentil no CLIP-Score fica mais acima, e mais abaixo, do percentil médio nas outras métricas."
? "As in the paper’s Figures 8 to 11, for your own model on evenly spaced test images. Each tile
  is the last decoder block’s cross-attention while it wrote that word, averaged over heads.
  Attention shows what the decoder read, not why it chose the word."
: "Como nas Figuras 8 a 11 do artigo, para o seu modelo, em imagens de teste igualmente espaçadas.
  Cada quadro é a atenção cruzada do último bloco do decodificador ao escrever aquela palavra, na
  média das cabeças. A atenção mostra o que o decodificador leu, não por que escolheu a palavra."
? Beside the published scores, by the paper protocol
: Ao lado das pontuações publicadas, pelo protocolo do artigo
? The test captions are the references, and CIDEr-D rewards wording that they also use.
: As legendas de teste são as referências, e o CIDEr-D premia as expressões que elas também usam.
? "By the checkpoints' names, the encoder of {systems} is of the scorer's family."
: "Pelos nomes dos checkpoints, o codificador de {systems} é da família do avaliador."
? "CLIP-Score is by {scorer}, as in the paper, on that scorer's own scale: it can't be set beside
  another scorer's, such as CLIP's."
: "O CLIP-Score é de {scorer}, como no artigo, na escala própria desse avaliador: não se compara ao
  de outro avaliador, como o CLIP."
? "CLIP-Score is by {scorer}, on that scorer's own scale: it can't be set beside CLIP's, the paper's
  or any other scorer's."
: "O CLIP-Score é de {scorer}, na escala própria desse avaliador: não se compara ao do CLIP, ao do
  artigo nem ao de outro avaliador."
? "CLIP-Score is on its scorer's own scale: it can't be set beside another scorer's."
: "O CLIP-Score está na escala própria do seu avaliador: não se compara ao de outro avaliador."
? Cross-source minus same-source scores on the same references, in points.
: Pontuação entre fontes menos a pontuação na mesma fonte, com as mesmas referências, em pontos.
? "Each model after each epoch. A ring marks the epoch that was kept. A loss is per token, so it
  compares only models with the same tokenizer."
: "Cada modelo após cada época. Um anel marca a época escolhida. A perda é por token, então só
  compara modelos com o mesmo tokenizador."
? "Each system described the same test images, and was scored against {sources}."
: "Cada sistema descreveu as mesmas imagens de teste e foi avaliado com {sources}."
? From a table of scores. It has no per-image scores, so there are no intervals or tests.
: "A partir de uma tabela de pontuações. Ela não tem valores por imagem, então não há intervalos
  nem testes."
? "How often the references agree, of {n} test images, and on what."
: "Em quantas das {n} imagens de teste as referências concordam, e em quê."
? "Intervals and tests come from {n} bootstrap resamples of the test images. “Significant” is a
  paired test at 5% after Holm’s correction. They are for the models of seed {seed}, and do not
  cover the variation between seeds, which <code>study.seeds</code> measures."
: "Os intervalos e testes vêm de {n} reamostragens bootstrap das imagens de teste. “Significativo”
  refere-se a um teste pareado a 5% após a correção de Holm. Eles valem para os modelos da semente
  {seed} e não cobrem a variação entre sementes, que <code>study.seeds</code> mede."
? "It cannot be told apart from {tied} of the other {n} ({names}): those gaps are not
  significant."
: "Ele não se distingue de {tied} dos outros {n} ({names}): essas diferenças não são
  significativas."
? "It compares with the references, not with the picture. Gender is what their writers perceived,
  and masculine plurals such as “meninos” may cover mixed groups."
: "Ele compara com as referências, não com a imagem. O gênero é o que seus autores perceberam, e
  plurais masculinos como “meninos” podem abranger grupos mistos."
? "It favours a model that shares the scorer's image encoder, or whose captions the scorer chose."
: "Ele favorece um modelo que tenha o codificador de imagens do avaliador, ou cujas legendas o
  avaliador tenha escolhido."
? "It leads the {n} models on {led} of {metrics} metrics."
: "Ele lidera os {n} modelos em {led} de {metrics} métricas."
? "It matches words, from model-written lists that you can edit in
  <code>src/legenda/report/words.yaml</code>. It does not parse, and misses negation."
: "Ele procura palavras, de listas escritas por um modelo, que você pode editar em
  <code>src/legenda/report/words.yaml</code>. Não faz análise sintática e ignora a negação."
? "It scores as the paper’s authors did: letter case and the spacing of punctuation count. Use it
  to compare with their tables, and the default protocol to compare systems."
: "Ele avalia como os autores do artigo: as maiúsculas e o espaçamento da pontuação contam. Use-o
  para comparar com as tabelas deles, e o protocolo padrão para comparar sistemas."
? Its lead over every other model is significant.
: Sua vantagem sobre todos os outros modelos é significativa.
? "Made by Legenda. Tables and figures follow “{title}”, called the paper here."
: "Feito com o Legenda. As tabelas e figuras seguem “{title}”, chamado aqui de o artigo."
? "Mean ± sample standard deviation over the seeds {seeds}."
: "Média ± desvio padrão amostral entre as sementes {seeds}."
? "{metric} against size and speed, on logarithmic axes, for same-source and zero-shot systems.
  Lines are 95% intervals. A system whose size or speed is unknown is left out of that panel."
: "{metric} em função do tamanho e da velocidade, em eixos logarítmicos, para os sistemas da mesma
  fonte e os zero-shot. As linhas são intervalos de 95%. Um sistema de tamanho ou velocidade
  desconhecidos fica fora daquele painel."
? "{metric} of each encoder (down) with each decoder (across). A panel is a training source → a
  test source. Darker is higher, on one scale for all panels."
: "{metric} de cada codificador (linhas) com cada decodificador (colunas). Cada painel é uma fonte
  de treino → uma fonte de teste. Mais escuro é maior, na mesma escala em todos os painéis."
? "On {source} references, {metric} {change} when trained on {other} captions."
: "Nas referências {source}, o {metric} {change} ao treinar com legendas {other}."
? "“{name}” is your own model, {pair}, which stands beside the study. There are {n} test images."
: "“{name}” é o seu modelo, {pair}, que aparece ao lado do estudo. Há {n} imagens de teste."
? † Not significantly below that italic score, in the same column and panel.
: † Não é significativamente menor que a pontuação em itálico da mesma coluna e do mesmo painel.
? "{n} distinct words are only in the {source} captions."
: "{n} palavras distintas só aparecem nas legendas {source}."
? "Percentile {clip:.0f} on CLIP-Score, and on average {text:.0f} on the reference metrics."
: "Percentil {clip:.0f} no CLIP-Score e, em média, {text:.0f} nas métricas de referência."
? "Published rows are from the paper's Tables 3 to 5. Under each is this study's row for the same
  checkpoints, if it has one, with 95% intervals. The recipes may differ."
: "As linhas publicadas vêm das Tabelas 3 a 5 do artigo. Sob cada uma está a linha deste estudo
  com os mesmos checkpoints, se houver, com intervalos de 95%. As receitas de treino podem
  diferir."
? Scores ×100. In each column of a panel the best three are bold, and the best is italic.
: "Pontuações ×100. Em cada coluna de um painel, as três melhores estão em negrito, e a melhor, em
  itálico."
? Search every caption, reference and file name
: Buscar em todas as legendas, referências e nomes de arquivo
? "That is the median standard deviation over {n} seeds, among the study's models; the largest is {largest}."
: "Essa é a mediana do desvio padrão entre {n} sementes, nos modelos do estudo; o maior é {largest}."
? "The training of {systems} was also given {n} captions without photos."
: "O treino de {systems} também recebeu {n} legendas sem fotos."
? "That is {measure}, which goes from {before} to {after} on {source} references."
: "A medida é {measure}, que vai de {before} para {after} nas referências {source}."
? "The baseline “consensus” gives every image the same training caption, and “nearest” copies a
  caption of the nearest training image. “human” scores each reference against the others: with
  one reference fewer than the systems have, it is not ranked."
: "O método “consenso” dá a todas as imagens a mesma legenda de treino, e “vizinho” copia uma
  legenda da imagem de treino mais próxima. “humano” avalia cada referência com as demais: por ter
  uma referência a menos que os sistemas, não entra na classificação."
? "The best on {source} references is {winners} of the seeds."
: "O melhor nas referências {source} é {winners} das sementes."
? "The best {kind}, {system}, scores {score}{verdict}."
: "O melhor {kind}, {system}, obtém {score}{verdict}."
? "The caption says {said}; the references agree on {agreed}."
: "A legenda diz {said}; as referências dizem {agreed}."
? "The highest {metric} on {source} references is {score}, by {system}."
: "O maior {metric} nas referências {source} é {score}, de {system}."
? The lines show how the metrics differ, not sampling error.
: As linhas mostram a variação entre as métricas, não o erro amostral.
? The mean and SD cover the paper's metrics alone.
: A média e o DP abrangem apenas as métricas do artigo.
? "The mean has a paired 95% bootstrap interval, and a p-value that is Holm-corrected for the {n}
  drops."
: "A média tem um intervalo de 95% por bootstrap pareado e um valor-p com a correção de Holm para
  as {n} quedas."
? "The paper's Figure 3: the score of a system trained on the other source, minus its score when
  trained on the source of the references. {measure}, in points."
: "A Figura 3 do artigo: a pontuação de um sistema treinado na outra fonte, menos a sua pontuação
  quando treinado na fonte das referências. {measure}, em pontos."
? "The percentage of judged images with a contradiction, with its 95% Wilson interval, and the
  number judged (n). Lower is better. The last two rows are yardsticks."
: "Porcentagem das imagens julgadas que têm uma contradição, com o intervalo de Wilson de 95%, e o
  número de julgadas (n). Menor é melhor. As duas últimas linhas servem de comparação."
? The published scores are not shown, because this study’s data or scorers are not the paper’s.
: "As pontuações publicadas não aparecem, porque os dados ou os avaliadores deste estudo não são
  os do artigo."
? "The references of all sources are pooled. They <em>agree</em> when at least two name a value
  and none names another: the gender of the people, the number or the colour of a named thing, or
  the side of a named landmark. A caption is <em>judged</em> if it speaks of the same matter, and
  <em>contradicts</em> them if it gives only other values."
: "As referências de todas as fontes são reunidas. Elas <em>concordam</em> quando ao menos duas
  citam um valor e nenhuma cita outro: o gênero das pessoas, a quantidade ou a cor de algo, ou a
  posição em relação a algo. Uma legenda é <em>julgada</em> se fala do mesmo assunto, e as
  <em>contradiz</em> se dá apenas outros valores."
? "The same drop for each metric, in points. Red is a loss and blue a gain, on one scale. The
  metrics have different ranges, so the widest one weighs most in their mean."
: "A mesma queda em cada métrica, em pontos. Vermelho é perda e azul é ganho, em uma só escala. As
  métricas têm amplitudes diferentes, então a mais ampla pesa mais na média."
? "The seed moves a model's {metric} by about {points} points."
: "A semente altera o {metric} de um modelo em cerca de {points} pontos."
? The share of each source's captions that a decoder's token limit shortens.
: A parcela das legendas de cada fonte que o limite de tokens de um decodificador encurta.
? "Their scales differ, and {metric} moves most, by {points}."
: "As escalas diferem, e o {metric} é o que mais varia: {points}."
? "There are no cases. They need <code>clipscore</code> and another metric in
  <code>score.metrics</code>, and images that the two rank differently."
: "Não há casos. Eles exigem <code>clipscore</code> e outra métrica em <code>score.metrics</code>,
  e imagens que as duas ordenem de modo diferente."
? "There is no Table 5: <code>study.vlms</code> and <code>study.outside</code> are empty."
: "Não há Tabela 5: <code>study.vlms</code> e <code>study.outside</code> estão vazios."
? "There is none to show. A drop needs a system that was trained on each of two sources, and
  scored both times on the same references and metric."
: "Não há o que mostrar. Uma queda exige um sistema treinado em cada uma de duas fontes e
  avaliado, nas duas vezes, com as mesmas referências e a mesma métrica."
? "Times are from the machine that ran each stage. A trained model is timed warm, on its GPU or on
  one core of the CPU. A zero-shot model has the median time of its answers."
: "Os tempos são da máquina que executou cada etapa. Um modelo treinado é medido após o aquecimento,
  na sua GPU ou em um núcleo da CPU. Um modelo zero-shot tem a mediana do tempo de suas respostas."
? A dash is unknown or does not apply.
: Um traço indica valor desconhecido ou que não se aplica.
? "Training on {other} instead of {source} captions {effect} {points} points."
: "Treinar com legendas {other} em vez de {source} {effect} {points} pontos."
? "Two shirts in one picture are one “camisa”: a true caption about the other shirt counts as a
  contradiction. The held-out reference shows how often that befalls a true caption."
: "Duas camisas em uma imagem são uma só “camisa”: uma legenda verdadeira sobre a outra conta como
  contradição. A linha de uma referência contra as demais mostra com que frequência isso atinge
  uma legenda verdadeira."
? "{who} learned to describe images separately from {sources}, and was then scored against the
  test captions of each."
: "{who} aprendeu a descrever imagens, separadamente, com {sources}, e depois foi avaliado com as
  legendas de teste de cada fonte."
? "Zero-shot systems, and those that learned from this source. The 95% interval is for that one
  paired comparison. The p-value is Holm-corrected for all {n} pairs of systems on these
  references, so an interval may leave out zero while its p is above 0.05."
: "Sistemas zero-shot e os que aprenderam com esta fonte. O intervalo de 95% vale para essa única
  comparação pareada. O valor-p tem a correção de Holm para todos os {n} pares de sistemas nestas
  referências, então um intervalo pode excluir o zero mesmo com p acima de 0,05."

# The budget study, and sources that cover different images
"no references":
  "sem referências"
"{heading}, on {n} images":
  "{heading}, em {n} imagens"
"{source} captions alone":
  "só legendas {source}"
"with all the {others} captions":
  "com todas as legendas {others}"
"This study cannot tell how many captioned images recover the drop.":
  "Este estudo não diz quantas imagens legendadas recuperam a queda."
"That takes a second source, and a number above 0 in budget.images.":
  "Isso exige uma segunda fonte e um número acima de 0 em budget.images."
"{metric} is {none} with no {source} captions, and {whole} with those of all {size} images.":
  "O {metric} é {none} sem legendas {source}, e {whole} com as de todas as {size} imagens."
"The test images show no drop that {source} captions could recover.":
  "As imagens de teste não mostram queda que legendas {source} possam recuperar."
"The test images cannot tell whether {source} captions for {n} images recover any of the drop.":
  "As imagens de teste não permitem dizer se legendas {source} para {n} imagens recuperam parte da queda."
"With {source} captions for {n} images, the model recovers {share} of the drop.":
  "Com legendas {source} para {n} imagens, o modelo recupera {share} da queda."
"By the 95% interval, it recovers at least {low} of it.":
  "Pelo intervalo de 95%, recupera ao menos {low} dela."
"all":
  "100%"
"{n} images change it by {points}.":
  "{n} imagens o alteram em {points}."
"{n} images change it by {points}, which is not significant.":
  "{n} imagens o alteram em {points}, o que não é significativo."
"Scores by budget":
  "Resultados por orçamento"
"Trained on":
  "Treinado com"
"Your own model’s recipe, scored against the {source} references of {n} test images, with 95% intervals.":
  "A receita do seu modelo, avaliada com as referências {source} de {n} imagens de teste, com intervalos de 95%."
"How many images need {source} captions?":
  "Quantas imagens precisam de legendas {source}?"
"with the {source} captions of all {n} images":
  "com as legendas {source} de todas as {n} imagens"
"training images with {source} captions":
  "imagens de treino com legendas {source}"
"Budget":
  "Orçamento"
"How many captions are enough?":
  "Quantas legendas bastam?"
"Your own model’s scores are too high: it goes on from a model that trained on {test} of the test images and {val} of the validation images.":
  "Os resultados do seu modelo estão inflados: ele parte de um modelo treinado com {test} das imagens de teste e {val} das de validação."
